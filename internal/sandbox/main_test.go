package sandbox_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
)

// The test binary doubles as the supervisor, and as the program in some pods.
func TestMain(m *testing.M) {
	var err error
	switch role := append(os.Args, "")[1]; role {
	case "as-supervisor":
		fmt.Println("pid", os.Getpid())
		err = sandbox.Serve(context.Background(), sandbox.Options{})
	case "as-web-server":
		err = http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, os.Getenv("HOSTNAME"))
		}))
	case "as-webhook":
		err = http.ListenAndServeTLS("127.0.0.1:"+os.Args[2], os.Args[3], os.Args[4], denyAll("from a pod"))
	case "as-client":
		err = printIdentity()
	default:
		os.Exit(sandboxtest.Main(m))
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// A fixture is one test's namespace in the shared cluster.
type fixture struct {
	*testing.T
	*kubernetes.Clientset
	config *rest.Config
	ns     string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	config := sandboxtest.Shared(t).Config("")
	config.WarningHandler = rest.NoWarnings{}
	return fixture{t, kubernetes.NewForConfigOrDie(config), config, sandboxtest.Namespace(t)}
}

// apply applies YAML documents, in which NAMESPACE stands for the test's own and
// SELF for the test binary. Objects without a namespace are deleted afterwards.
func (f fixture) apply(manifest string) {
	f.Helper()
	manifest = strings.NewReplacer("NAMESPACE", f.ns, "SELF", must(os.Executable())).Replace(manifest)
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var o unstructured.Unstructured
		check(f, yaml.Unmarshal([]byte(document), &o.Object))
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		client := dynamic.NewForConfigOrDie(f.config).Resource(resource).Namespace(f.ns)
		switch o.GetKind() {
		case "Node", "PersistentVolume", "StorageClass", "ValidatingWebhookConfiguration", "APIService":
			client = dynamic.NewForConfigOrDie(f.config).Resource(resource)
			f.Cleanup(func() { _ = client.Delete(context.Background(), o.GetName(), metav1.DeleteOptions{}) })
		}
		_, err := client.Apply(f.Context(), o.GetName(), &o, metav1.ApplyOptions{FieldManager: "test"})
		check(f, err)
	}
}

// pod applies a pod named "p" with the given spec.
func (f fixture) pod(spec string) {
	f.Helper()
	f.apply("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {" + spec + "}}")
}

// awaitPod waits until describe says want of the pod "p", and returns that pod.
func (f fixture) awaitPod(want string) (pod *corev1.Pod) {
	f.Helper()
	eventually(f, want, func() (any, error) {
		var err error
		pod, err = f.CoreV1().Pods(f.ns).Get(f.Context(), "p", metav1.GetOptions{})
		return describe(pod), err
	})
	return pod
}

// describe puts a pod's status on one line: the phase, the conditions that are
// false, and each container's state.
func describe(pod *corev1.Pod) string {
	parts := []string{string(pod.Status.Phase) + pod.Status.Reason}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			parts[0] += " and ready"
		} else if c.Status == corev1.ConditionFalse && c.Reason != "" {
			parts = append(parts, fmt.Sprintf("not %s: %s: %s", c.Type, c.Reason, c.Message))
		}
	}
	for _, c := range append(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses...) {
		state := "running"
		if w := c.State.Waiting; w != nil {
			state = w.Reason + ": " + w.Message
		} else if t := c.State.Terminated; t != nil {
			state = fmt.Sprintf("exited %d %s", t.ExitCode, t.Reason)
		}
		parts = append(parts, fmt.Sprintf("%s (%d restarts) %s", c.Name, c.RestartCount, state))
	}
	return strings.Join(parts, "; ")
}

func (f fixture) awaitLog(options corev1.PodLogOptions, want string) {
	f.Helper()
	eventually(f, want, func() (any, error) {
		result := f.CoreV1().Pods(f.ns).GetLogs("p", &options).Do(f.Context())
		log, _ := result.Raw()
		return string(log), result.Error()
	})
}

func (f fixture) awaitWarning(want string) {
	f.Helper()
	eventually(f, want, func() (any, error) {
		events, err := f.CoreV1().Events(f.ns).List(f.Context(), metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.name=p"})
		var lines []string
		for _, e := range events.Items {
			lines = append(lines, e.Reason+": "+e.Message)
		}
		return lines, err
	})
}

// eventually waits until what observe returns, or its error, contains want.
func eventually(t testing.TB, want string, observe func() (any, error)) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		got, err := observe()
		if err != nil {
			got = err
		}
		if strings.Contains(fmt.Sprint(got), want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still got:\n%v\nwant it to contain:\n%s", got, want)
		}
	}
}

const patience = 45 * time.Second

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one that contains %q", err, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
