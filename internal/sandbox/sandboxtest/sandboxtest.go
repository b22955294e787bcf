// Package sandboxtest gives the tests of a package clusters to share, and skips them under -short.
// Only tests may import it. It may import the sandbox and client-go.
package sandboxtest

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/sandbox"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// A lazy sandbox starts when a test first asks for it.
type lazy struct {
	clusters []string
	once     sync.Once
	sandbox  *sandbox.Sandbox
	err      error
}

var (
	inMain bool
	shared lazy
	fleet  = lazy{clusters: []string{"east", "west", "north"}}
)

// Main runs the tests, stops the sandboxes that they started, and returns the
// exit status:
//
//	func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }
func Main(m interface{ Run() int }) int {
	inMain = true
	status := m.Run()
	for _, started := range []*sandbox.Sandbox{shared.sandbox, fleet.sandbox} {
		if started == nil {
			continue
		}
		if err := started.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "sandboxtest:", err)
			status = max(status, 1)
		}
	}
	return status
}

func (l *lazy) get(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	testenv.Long(t)
	if !inMain {
		t.Fatal("nothing would remove the shared sandbox: call sandboxtest.Main from TestMain")
	}
	l.once.Do(func() {
		l.sandbox, l.err = sandbox.Start(context.Background(), sandbox.Options{
			Clusters: l.clusters, Frugal: true, Progress: func(line string) { t.Log(line) },
		})
	})
	if l.err != nil {
		t.Fatal(l.err)
	}
	return l.sandbox
}

// Shared returns the package's sandbox of one cluster. The first call starts it.
func Shared(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	return shared.get(t)
}

// Fleet returns the package's sandbox of three clusters: east, west and north.
// The first call starts it.
func Fleet(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	return fleet.get(t)
}

// Namespace makes a namespace in the shared sandbox, in which pods can be created
// at once. When the test ends it loses its workloads and Secrets, and the rest stays.
func Namespace(t testing.TB) string {
	t.Helper()
	return makeNamespace(t, Shared(t).Config(""), metav1.ObjectMeta{GenerateName: prefix(t.Name())})
}

// FleetNamespace is [Namespace] for [Fleet], with one name in all its clusters.
func FleetNamespace(t testing.TB) string {
	t.Helper()
	meta := metav1.ObjectMeta{GenerateName: prefix(t.Name())}
	for _, cluster := range fleet.clusters {
		meta = metav1.ObjectMeta{Name: makeNamespace(t, Fleet(t).Config(cluster), meta)}
	}
	return meta.Name
}

func makeNamespace(t testing.TB, config *rest.Config, meta metav1.ObjectMeta) string {
	t.Helper()
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		t.Fatal(err)
	}
	ns, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	if err != nil {
		t.Fatalf("create a namespace: %v", err)
	}
	t.Cleanup(func() { vacate(t, core, ns.Name) })

	// Racing the controller is quicker than waiting for it.
	_, err = core.ServiceAccounts(ns.Name).Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		t.Fatalf("create ServiceAccount %s/default: %v", ns.Name, err)
	}
	return ns.Name
}

// vacated are what runs, with owners first, and the Secrets in which releases are recorded.
var vacated = []string{
	"apis/autoscaling/v2 horizontalpodautoscalers", "apis/apps/v1 deployments", "apis/apps/v1 statefulsets", "apis/apps/v1 daemonsets",
	"apis/batch/v1 cronjobs", "apis/batch/v1 jobs", "apis/apps/v1 replicasets", "api/v1 pods", "api/v1 secrets",
}

// vacate stands in for deleting a namespace, which takes several requests for each kind that
// the cluster has: more than many a test makes.
func vacate(t testing.TB, core typedcorev1.CoreV1Interface, namespace string) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for _, kind := range vacated {
		version, resource, _ := strings.Cut(kind, " ")
		if _, err := core.RESTClient().Delete().AbsPath(version, "namespaces", namespace, resource).DoRaw(ctx); err != nil {
			t.Logf("the %s of %s stay until the sandbox stops: %v", resource, namespace, err)
		}
	}
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// prefix names a namespace for its test, so that a log can be traced to it.
func prefix(test string) string {
	name := notAlphanumeric.ReplaceAllString(strings.ToLower(test), "-")
	return strings.TrimRight(name[:min(len(name), 30)], "-") + "-"
}
