package sandboxtest_test

import (
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

func TestNamespace_IsFreshAndTakesPodsAtOnce(t *testing.T) {
	core := typedcorev1.NewForConfigOrDie(sandboxtest.Shared(t).Config(""))
	for range 2 {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "same"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}
		if _, err := core.Pods(sandboxtest.Namespace(t)).Create(t.Context(), pod, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFleetNamespace_IsInThreeSeparateClusters(t *testing.T) {
	namespace, seen := sandboxtest.FleetNamespace(t), map[string]bool{}
	for _, cluster := range []string{"east", "west", "north"} {
		core := typedcorev1.NewForConfigOrDie(sandboxtest.Fleet(t).Config(cluster))
		account, err := core.ServiceAccounts(namespace).Get(t.Context(), "default", metav1.GetOptions{})
		if err != nil {
			t.Fatalf("%s: %v", cluster, err)
		}
		seen[string(account.UID)] = true
	}
	if len(seen) != 3 {
		t.Errorf("the three names lead to %d clusters", len(seen))
	}
}

func TestNamespace_LosesItsSecretsWhenTheTestEnds(t *testing.T) {
	core := typedcorev1.NewForConfigOrDie(sandboxtest.Shared(t).Config(""))
	var secrets typedcorev1.SecretInterface
	t.Run("earlier", func(t *testing.T) {
		secrets = core.Secrets(sandboxtest.Namespace(t))
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "record"}}
		if _, err := secrets.Create(t.Context(), secret, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	})
	if left, err := secrets.List(t.Context(), metav1.ListOptions{}); err != nil || len(left.Items) > 0 {
		t.Errorf("got %v, %v", left, err)
	}
}
