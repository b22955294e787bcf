package takeover_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/helmstore"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/releases/takeover"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

// These start the names of the controllers' resources.
const (
	application    = "argoproj.io/v1alpha1/Application/"
	applicationSet = "argoproj.io/v1alpha1/ApplicationSet/"
	kustomization  = "kustomize.toolkit.fluxcd.io/v1/Kustomization/"
	helmRelease    = "helm.toolkit.fluxcd.io/v2/HelmRelease/"
)

var defined sync.Once

// platform has what other tools would have left in a namespace, and a stack file. No controller runs.
type platform struct {
	*kubetest.Cluster
	t   *testing.T
	dir string
	// flux has the namespace of the controllers' resources, in which Helm's records are too.
	flux *kubetest.Cluster
}

func newPlatform(t *testing.T) platform {
	t.Parallel()
	config := sandboxtest.Shared(t).Config("")
	p := platform{kubetest.New(t, config, sandboxtest.Namespace(t)), t, t.TempDir(), kubetest.New(t, config, sandboxtest.Namespace(t))}
	defined.Do(func() {
		for _, kind := range []string{application, applicationSet, kustomization, helmRelease} {
			parts := strings.Split(kind, "/")
			name := strings.ToLower(parts[2]) + "s." + parts[0]
			p.Apply("test", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s},
  spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %ss}, versions: [{name: %s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
				name, parts[0], parts[2], strings.ToLower(parts[2]), parts[1]))
			kubetest.Eventually(t, name, func() bool {
				_, served, _ := ok(client.New(config))(t).AnyVersion(t.Context(), parts[0], parts[2])
				return served
			})
		}
	})
	return p
}

// ok ends the test at an error: ok(call())(t) is the call's value.
func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, what, want, got string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func holds(t *testing.T, got any, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(got), text) {
			t.Fatalf("want %q in: %v", text, got)
		}
	}
}

// expand fills in $NS and $FLUX.
func (p platform) expand(text string) string {
	return strings.NewReplacer("$NS", p.Namespace, "$FLUX", p.flux.Namespace).Replace(text)
}

func (p platform) write(name, text string) {
	path := filepath.Join(p.dir, name)
	must(p.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(p.expand(text)), 0o600)))
}

// lists writes the stack file. Each entry is a release's name, which is also its source's, and any more keys.
func (p platform) lists(entries ...string) {
	text := "name: platform\nnamespace: $NS\ndefaults: {namespace: $NS}\nreleases:\n"
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, ",")
		text += fmt.Sprintf("  - {source: ./%s, name: %s}\n", name, entry)
	}
	p.write("lockstep.yaml", text)
}

// has makes a controller's resource, from the rest of its metadata and its other fields.
func (p platform) has(resource, metadata, rest string) {
	parts := strings.Split(resource, "/")
	p.flux.Create("someone", p.expand(fmt.Sprintf("{apiVersion: %s/%s, kind: %s, metadata: {name: %s, %s}, %s}",
		parts[0], parts[1], parts[2], parts[3], metadata, rest)))
}

func configMap(name, metadata, data string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {%s}}\n", name, metadata, data)
}

func fluxLabels(controller, name string) string {
	return fmt.Sprintf("labels: {%[1]s.toolkit.fluxcd.io/name: %[2]s, %[1]s.toolkit.fluxcd.io/namespace: $FLUX}", controller, name)
}

func trackedBy(app, name string) string {
	return fmt.Sprintf("annotations: {argocd.argoproj.io/tracking-id: '$FLUX_%s:/Kind:$NS/%s'}", app, name)
}

const inCluster = "destination: {server: 'https://kubernetes.default.svc'}"

// byFlux is a Kustomization with one ConfigMap, and the same as a source.
func (p platform) byFlux(name, metadata string) {
	p.has(kustomization+name, metadata, "spec: {prune: true}")
	p.Apply("kustomize-controller", p.expand(configMap(name, fluxLabels("kustomize", name), "a: b, old: c")))
	p.write(name+"/objects.yaml", configMap(name, "", "a: b, old: c"))
}

// byArgo is the same for an Application, which applies on the client.
func (p platform) byArgo(name, metadata string) {
	p.has(application+name, "finalizers: [resources-finalizer.argocd.argoproj.io, example.com/other], "+metadata,
		"spec: {"+inCluster+", syncPolicy: {automated: {selfHeal: true}}}")
	p.Create("argocd-controller", p.expand(configMap(name, trackedBy(name, name), "a: b, old: c")))
	p.write(name+"/objects.yaml", configMap(name, "", "a: b, old: c"))
}

// byHelmRelease is the same for a HelmRelease, whose record is not in the release's namespace. Its chart has a hook.
func (p platform) byHelmRelease(name string, more ...string) {
	p.has(helmRelease+name, "", "spec: {targetNamespace: $NS, releaseName: "+name+"}")
	record := &helmstore.Release{Name: name, Namespace: p.Namespace, Version: 4}
	record.Info.Status, record.Chart.Metadata = "deployed", json.RawMessage(`{"name":"chart","version":"1.0.0"}`)
	for _, object := range append(more, name) {
		marks := fluxLabels("helm", name) + ", annotations: {meta.helm.sh/release-name: " + name + ", meta.helm.sh/release-namespace: $NS}"
		p.Create("helm-controller", p.expand(configMap(object, marks, "a: b, old: c, upgrade: 'true'")))
		record.Manifest += p.expand(configMap(object, fluxLabels("helm", name), "a: b, old: c, upgrade: 'true'"))
	}
	must(p.t, ok(helmstore.Encode(record))(p.t).Write(p.t.Context(), ok(client.New(p.Config))(p.t), p.flux.Namespace))
	p.write(name+"/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
	p.write(name+"/templates/hook.yaml", configMap("hook", "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", ""))
	p.write(name+"/templates/objects.yaml", configMap(name, "", "a: b, old: c, upgrade: '{{ .Release.IsUpgrade }}' "))
}

func (p platform) open(config *rest.Config, only ...string) *takeover.Takeover {
	options := stackfile.Options{Contexts: []string{"here"}, Chosen: []string{"here"}}
	file := ok(options.Read(p.t.Context(), filepath.Join(p.dir, "lockstep.yaml")))(p.t)
	d := &deploy.Deployment{Name: "platform", Namespace: p.Namespace, File: file, Stack: &deploy.StackOptions{Only: only},
		Clusters: []*deploy.Cluster{ok(deploy.Connect("here", config))(p.t)}, Options: deploy.Options{Actor: "author", Atomic: true}}
	return &takeover.Takeover{Stack: d, Loader: source.NewLoader(func() io.Reader { return nil }, func(string) {})}
}

func migrate(ctx context.Context, t *takeover.Takeover) error {
	plan, err := t.Plan(ctx)
	if err == nil {
		err = t.Prepare(ctx, plan)
	}
	if err == nil && len(plan.Members) > 0 {
		_, err = t.Apply(ctx, plan)
	}
	return err
}

func eject(ctx context.Context, t *takeover.Takeover) error {
	plan, err := t.PlanEject(ctx)
	if err != nil {
		return err
	}
	return t.Eject(ctx, plan)
}

func (p platform) does(operation func(context.Context, *takeover.Takeover) error, only ...string) {
	p.t.Helper()
	must(p.t, operation(p.t.Context(), p.open(p.Config, only...)))
}

// readOnly fails the test at any write.
func (p platform) readOnly(only ...string) *takeover.Takeover {
	return p.open(kubetest.Intercept(p.Config, func(r kubetest.Request) (*http.Response, error) {
		if r.Writes() {
			p.t.Errorf("got %s %s", r.Method, r.URL)
		}
		return r.Forward()
	}), only...)
}

// killed runs an operation whose process dies after its nth write, and reports whether it came so far. Writes to locks do not count.
func (p platform) killed(n int, operation func(context.Context, *takeover.Takeover) error) bool {
	ctx, cancel := context.WithCancel(p.t.Context())
	defer cancel()
	var writing sync.Mutex
	var dead atomic.Bool
	abandon, left := make(chan struct{}), n
	t := p.open(kubetest.Intercept(p.Config, func(r kubetest.Request) (*http.Response, error) {
		// Locks are let go, which stands for their expiry.
		if strings.Contains(r.URL.Path, "/leases") {
			return r.Forward()
		}
		if r.Writes() {
			writing.Lock()
			defer writing.Unlock()
		}
		if !dead.Load() && r.Writes() {
			if left--; left == 0 {
				r.Deliver()
				dead.Store(true)
				close(abandon)
				cancel()
			}
		}
		if dead.Load() {
			return kubetest.Reply(http.StatusBadRequest, "the process is dead")
		}
		return r.Forward()
	}))
	t.Stack.Options.Abandon, t.Stack.Options.Patience = abandon, time.Minute
	if err := operation(ctx, t); !dead.Load() {
		must(p.t, err)
	}
	for _, lock := range p.List("Lease") {
		if holder, _, _ := unstructured.NestedString(lock.Object, "spec", "holderIdentity"); holder != "" {
			p.Patch("clock", "Lease/"+lock.GetName(), "spec: {holderIdentity: ''}")
		}
	}
	return dead.Load()
}

// running describes the ConfigMaps, without their marks.
func (p platform) running() (text string) {
	for _, u := range p.List("ConfigMap") {
		if u.GetName() != "kube-root-ca.crt" {
			text += fmt.Sprintln(u.GetName(), u.GetUID(), u.Object["data"])
		}
	}
	return text
}

// settings describes the controllers' resources, and the releases that Helm sees.
func (p platform) settings() (text string) {
	for _, kind := range []string{application, applicationSet, kustomization, helmRelease} {
		for _, u := range p.flux.List(strings.TrimSuffix(kind, "/")) {
			finalizers := map[string]bool{}
			for _, name := range u.GetFinalizers() {
				finalizers[name] = true
			}
			text += fmt.Sprintln(kind+u.GetName(), u.GetAnnotations(), finalizers, u.Object["spec"])
		}
	}
	return text + fmt.Sprint(ok(helmstore.Installed(p.t.Context(), ok(client.New(p.Config))(p.t), p.flux.Namespace, ""))(p.t))
}

func (p platform) source(t *takeover.Takeover) deploy.Source { return deploy.Source{Loader: t.Loader} }

// isTaken checks that the stack has all, and that nothing is left to apply.
func (p platform) isTaken() {
	p.t.Helper()
	t := p.readOnly()
	if plan := ok(t.Stack.Plan(p.t.Context(), p.source(t)))(p.t); !plan.Quiet || plan.Fleet.Pending != nil || len(plan.Fleet.Owed) > 0 {
		p.t.Fatalf("the plan is not empty: %+v", plan)
	}
	for _, u := range p.List("ConfigMap") {
		marks := fmt.Sprint(u.GetLabels(), u.GetAnnotations())
		if strings.Contains(marks, "fluxcd") || strings.Contains(marks, "argocd") || strings.Contains(marks, "helm") {
			p.t.Fatalf("%s has %s", u.GetName(), marks)
		}
	}
}

// isGivenBack checks that Lockstep has nothing.
func (p platform) isGivenBack(settings string) {
	p.t.Helper()
	same(p.t, "the controllers", settings, p.settings())
	for _, u := range p.List("ConfigMap") {
		if marks := fmt.Sprint(u.GetLabels(), u.GetAnnotations(), u.GetManagedFields()); strings.Contains(marks, "lockstep") {
			p.t.Fatalf("%s has %s", u.GetName(), marks)
		}
	}
	members, unsettled, err := p.readOnly().Stack.Members(p.t.Context())
	for _, m := range members {
		if err != nil || unsettled || m.Belongs {
			p.t.Fatalf("the stack has %+v (unsettled: %v, error: %v)", m, unsettled, err)
		}
	}
}

// without refuses the requests for a resource.
func (p platform) without(resource string) *rest.Config {
	return kubetest.Intercept(p.Config, func(r kubetest.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, resource) {
			return kubetest.Reply(http.StatusForbidden, "forbidden")
		}
		return r.Forward()
	})
}
