// Package sandboxtest gives the tests of a package one cluster to share. Only
// tests may import it. It may import the sandbox and client-go.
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

	"github.com/lockstep-fleet/lockstep/internal/sandbox"
)

var shared struct {
	inMain  bool
	once    sync.Once
	sandbox *sandbox.Sandbox
	err     error
}

// Main runs the tests, stops the shared sandbox if one of them started it, and
// returns the exit status:
//
//	func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }
func Main(m interface{ Run() int }) int {
	shared.inMain = true
	status := m.Run()
	if shared.sandbox != nil {
		if err := shared.sandbox.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "sandboxtest:", err)
			return max(status, 1)
		}
	}
	return status
}

// Shared returns the package's sandbox, of one cluster. The first call starts it.
func Shared(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	if !shared.inMain {
		t.Fatal("nothing would remove the shared sandbox: call sandboxtest.Main from TestMain")
	}
	shared.once.Do(func() {
		shared.sandbox, shared.err = sandbox.Start(context.Background(), sandbox.Options{
			Progress: func(line string) { t.Log(line) },
		})
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.sandbox
}

// Namespace makes a namespace in the shared sandbox, in which pods can be created
// at once. Its deletion begins when the test ends.
func Namespace(t testing.TB) string {
	t.Helper()
	core, err := typedcorev1.NewForConfig(Shared(t).Config(""))
	if err != nil {
		t.Fatal(err)
	}
	ns, err := core.Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix(t.Name())}}, metav1.CreateOptions{})
	if err != nil {
		t.Fatalf("create a namespace: %v", err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		if err := core.Namespaces().Delete(ctx, ns.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			t.Logf("namespace %s stays until the sandbox stops: %v", ns.Name, err)
		}
	})

	// Racing the controller is quicker than waiting for it.
	_, err = core.ServiceAccounts(ns.Name).Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		t.Fatalf("create ServiceAccount %s/default: %v", ns.Name, err)
	}
	return ns.Name
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// prefix names a namespace for its test, so that a log can be traced to it.
func prefix(test string) string {
	name := notAlphanumeric.ReplaceAllString(strings.ToLower(test), "-")
	return strings.TrimRight(name[:min(len(name), 30)], "-") + "-"
}
