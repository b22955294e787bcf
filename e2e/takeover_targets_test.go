//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// These start the names of the controllers' resources.
const (
	argoApplication    = "argoproj.io/v1alpha1/Application/"
	argoApplicationSet = "argoproj.io/v1alpha1/ApplicationSet/"
	fluxKustomization  = "kustomize.toolkit.fluxcd.io/v1/Kustomization/"
	fluxHelmRelease    = "helm.toolkit.fluxcd.io/v2/HelmRelease/"

	anyFields = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
)

// defineController gives a cluster one of those kinds. No controller runs.
func defineController(t *testing.T, in *kubetest.Cluster, resource, schema string) {
	parts := strings.Split(resource, "/")
	plural := strings.ToLower(parts[2]) + "s"
	in.Apply("test", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
  spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s},
    versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: %[5]s}}]}}`,
		plural, parts[0], parts[2], parts[1], schema))
	kubetest.Eventually(t, "the CRD", func() bool {
		return in.Field("CustomResourceDefinition/"+plural+"."+parts[0], "status.conditions.1.status") == "True"
	})
}

func createController(in *kubetest.Cluster, resource, metadata, rest string) {
	parts := strings.Split(resource, "/")
	in.Create("someone", fmt.Sprintf("{apiVersion: %s/%s, kind: %s, metadata: {name: %s, %s}, %s}",
		parts[0], parts[1], parts[2], parts[3], metadata, rest))
}

func patches(resource string) moment {
	return func(_ string, r kubetest.Request) bool {
		return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/"+resource+"/")
	}
}

// hasNone fails the test if the hub's traffic, a log or what was printed has one of the secrets. The traffic must have the open text.
func (r *workerRig) hasNone(traffic *tap, printed, open string, secrets ...string) {
	r.t.Helper()
	found := map[string]string{"the hub's traffic": traffic.text(), "what was printed": printed}
	for _, p := range r.processes() {
		found["the log of the "+p.Args[1]] += p.Output()
	}
	if !strings.Contains(found["the hub's traffic"], open) {
		r.t.Fatalf("the search does not see %q, which has crossed the hub", open)
	}
	for where, text := range found {
		for _, secret := range secrets {
			if i := strings.Index(text, secret); i >= 0 {
				r.t.Errorf("%s has a secret: %q", where, text[max(0, i-200):min(len(text), i+40)])
			}
		}
	}
}

func TestStack_OfATargetIsTakenOverAndGivenBack(t *testing.T) {
	_, err := exec.LookPath("helm")
	testenv.Need(t, "Helm", err)
	var traffic tap
	r := newWorkerRig(newStackFolder(t), traffic.before(t))
	r.connect("west")
	west, fill := r.in["west"], strings.NewReplacer("$NS", r.Namespace).Replace
	for _, kind := range []string{argoApplication, fluxKustomization, fluxHelmRelease} {
		defineController(t, west, kind, anyFields)
	}
	// This one is too old to be restrained, and the server's refusal of such a patch quotes all of the resource.
	defineController(t, west, argoApplicationSet, "{type: object, properties: {spec: {type: object, properties: {template: "+anyFields+"}}}}")

	// Helm has shop, and a HelmRelease has chart, whose records are in another namespace.
	helm := fixture{west, t, r.kubeconfigs["west"]}.helm
	r.givesChart("shop", kubetest.ConfigMap("shop", "k: v"))
	r.givesChart("chart", kubetest.ConfigMap("chart", "k: v"))
	helm("install", "shop", r.dir+"/shop").exits(0)
	helm("install", "chart", r.dir+"/chart").exits(0)
	storage := kubetest.New(t, west.Config, r.Namespace+"-flux")
	west.Create("test", "{apiVersion: v1, kind: Namespace, metadata: {name: "+storage.Namespace+"}}")
	const record = "Secret/sh.helm.release.v1.chart.v1"
	storage.Create("helm-controller", fmt.Sprintf("{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, "+
		"metadata: {name: sh.helm.release.v1.chart.v1, labels: %s}, data: %s}",
		west.Field(record, "metadata.labels"), west.Field(record, "data")))
	west.Delete(record)
	const copied = "annotations: {kubectl.kubernetes.io/last-applied-configuration: '{\"token\":\"Xq9-copied\"}'}"
	createController(storage, fluxHelmRelease+"chart", copied,
		fill("spec: {targetNamespace: $NS, releaseName: chart, values: {token: Xq9-of-flux}}, "+
			"status: {conditions: [{type: Ready, message: Xq9-quoted}]}"))

	createController(west, fluxKustomization+"infra", "", "spec: {prune: true, postBuild: {substitute: {token: Xq9-variable}}}")
	west.Apply("kustomize-controller", fill("{apiVersion: v1, kind: ConfigMap, data: {k: v}, metadata: {name: infra, "+
		"labels: {kustomize.toolkit.fluxcd.io/name: infra, kustomize.toolkit.fluxcd.io/namespace: $NS}}}"))
	r.gives("infra", kubetest.ConfigMap("infra", "k: v"))

	// Another tool fills in the Secret, so its source has no value to send.
	createController(west, argoApplicationSet+"set", "", "spec: {template: {token: Xq9-of-the-set}}")
	createController(west, argoApplication+"notes", "finalizers: [resources-finalizer.argocd.argoproj.io], "+copied+", ownerReferences: "+
		"[{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: set, uid: "+west.Field(argoApplicationSet+"set", "metadata.uid")+"}]",
		"spec: {destination: {name: in-cluster}, source: {helm: {values: 'token: Xq9-of-argo'}}, "+
			"syncPolicy: {automated: {prune: true}, syncOptions: [A=b]}}")
	west.Create("argocd-controller", fill("{apiVersion: v1, kind: Secret, metadata: {name: notes, "+
		"annotations: {argocd.argoproj.io/tracking-id: '$NS_notes:/Secret:$NS/notes'}}}"))
	west.Patch("operator", "Secret/notes", "{metadata: {annotations: {note: Xq9-noted}}, stringData: {token: Xq9-in-a-Secret}}")
	r.gives("notes", "{apiVersion: v1, kind: Secret, metadata: {name: notes}}")

	settings := func() string {
		of := func(in *kubetest.Cluster, name string) string {
			u := in.Get(name)
			return fmt.Sprintln(name, u.GetAnnotations(), u.GetFinalizers(), u.Object["spec"])
		}
		return of(storage, fluxHelmRelease+"chart") + of(west, fluxKustomization+"infra") + of(west, argoApplication+"notes")
	}
	before := settings()
	var printed strings.Builder
	const none = "KUBECONFIG=/nowhere"
	run := func(line string, status int, texts ...string) {
		printed.WriteString(r.does(line, none).exits(status, texts...))
	}
	r.lists("clusters: [{target: west}]\n", "shop", "chart", "infra", "notes")

	viewer := r.token("viewer", "release.read@*")
	r.does("migrate --dry-run", none, viewer).exits(1, "west", "release.apply")
	run("migrate -o json", 1, "> suspend HelmRelease", "> suspend Kustomization", "> suspend Application", "pass --yes")
	run("migrate --yes --only notes", 1, "suspend ApplicationSet", `unknown field "spec.ignoreApplicationDifferences"`)
	west.Patch("someone", argoApplication+"notes", "metadata: {ownerReferences: null}")
	same(t, "the controllers", before, settings())

	// The worker dies at its second suspension.
	r.at(patches("kustomizations"), func() bool {
		r.stop("west", syscall.SIGKILL)
		return false
	})
	run("migrate --yes", 1, "suspend Kustomization", "Run this again")
	r.connect("west")
	run("migrate --yes", 0, "is suspended already", "Took chart@west from Helm", "stack revision 1 (migrate)")
	same(t, "the suspensions", `true true {"syncOptions":["A=b"]}`, storage.Field(fluxHelmRelease+"chart", "spec.suspend")+" "+
		west.Field(fluxKustomization+"infra", "spec.suspend")+" "+west.Field(argoApplication+"notes", "spec.syncPolicy"))
	helm("status", "shop").exits(1, "not found")
	run("plan --exit-code", 0)

	r.does("eject --yes", none, viewer).exits(1, "west", "release.apply")
	// A real freeze would stop the other tests that share the cluster.
	frozen := func(_ string, request kubetest.Request) (*http.Response, error) {
		if !strings.HasSuffix(request.URL.Path, "/lockstep-freeze") {
			return request.Forward()
		}
		const marker = `{"metadata": {"name": "lockstep-freeze"}, ` +
			`"data": {"format": "1", "reason": "audit", "actor": "ann", "since": "2026-01-01T00:00:00Z"}}`
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(marker))}, nil
	}
	r.hook.Store(&frozen)
	run("eject --yes", 1, "cluster west is frozen, by ann")
	// It fails once the members are handed back, and before they have left the stack.
	noLedger := func(_ string, request kubetest.Request) (*http.Response, error) {
		if path := request.URL.Path; request.Writes() && strings.Contains(path, "/secrets/") && strings.Contains(path, "platform") {
			return kubetest.Reply(http.StatusForbidden, "not now")
		}
		return request.Forward()
	}
	r.hook.Store(&noLedger)
	run("eject --yes", 1, "not now", "Run this again")
	r.hook.Store(nil)
	run("eject --yes", 0, "shop@west   Helm, already", "Ejected 4 members")
	run("history", 0, "chart (disowned)")
	run("status", 0, "`migrate` takes it over")
	run("list", 1, "KUBECONFIG", "--target")
	run("unfreeze", 1, "--target", "--stack")
	run("unfreeze --stack lockstep.yaml", 0, "west", "There was no freeze")
	r.does("freeze --reason sale --stack lockstep.yaml", none, viewer).exits(1, "west", "release.apply")
	same(t, "the controllers", before, settings())
	helm("status", "shop").exits(0, "deployed")
	same(t, "the HelmRelease's record", "helm", storage.Field(record, "metadata.labels.owner"))
	for name, manager := range map[string]string{"ConfigMap/infra": "kustomize-controller", "ConfigMap/chart": "helm-controller"} {
		same(t, "the manager of "+name, manager, west.Field(name, "metadata.managedFields.0.manager"))
	}
	if marks := west.Field("Secret/notes", "metadata"); strings.Contains(marks, "lockstep") {
		t.Errorf("the Application's Secret has %s", marks)
	}
	run("audit --action release.plan", 0, fill("migrate stack $NS/platform; on west"))
	run("audit --action release.apply", 0, fill("suspend Application $NS/notes"))
	run("audit --action release.uninstall", 0, fill("restore Application $NS/notes"))
	r.hasNone(&traffic, printed.String(), "resources-finalizer.argocd", "Xq9", "WHE5")
}

// Argo CD runs in a target outside the stack, whose other cluster is dialled.
func TestStack_IsNotTakenOverWithoutATarget(t *testing.T) {
	r := newWorkerRig(newStackFolder(t), nil)
	r.connect("west", "north")
	north, app := r.in["north"], argoApplication+r.Namespace
	defineController(t, north, argoApplication, anyFields)
	createController(north, app, "", "spec: {destination: {name: west}, syncPolicy: {automated: {prune: true}}}")
	r.in["west"].Create("argocd-controller",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, labels: {app.kubernetes.io/instance: "+r.Namespace+"}}, data: {k: v}}")
	r.in["east"].Create("kubectl-create", kubetest.ConfigMap("notes", "k: v"))
	r.gives("notes", kubetest.ConfigMap("notes", "k: v"))
	r.lists(eastAndTarget+"waves: [{name: canary, selector: tier=canary}, {name: prod, selector: tier=prod, lag: 1}]\n", "notes")

	r.does("migrate --yes").exits(1, "--controller-target")
	r.does("migrate --yes --controller-target nroth").exits(1, "nroth")
	r.does("migrate --yes --controller-target east").exits(1, "east names both a context and a target")
	// Its wave's lag counts for nothing, whether the worker leaves after the plan or before.
	r.at(patches("applications"), func() bool {
		r.leave("west")
		return true
	})
	said := r.does("migrate --yes --controller-target north").exits(1, "Suspended Application", "west", "offline", "Run this again")
	for _, untrue := range []string{"Nothing was changed", "--tolerate"} {
		if strings.Contains(said, untrue) {
			t.Errorf("it says %q:\n%s", untrue, said)
		}
	}
	r.does("migrate --yes --controller-target north").exits(1, "west", "offline")
	r.decided("")

	r.connect("west")
	r.does("migrate --controller-target north").exits(0, "stack revision 1 (migrate)")
	same(t, "the policy", "{}", north.Field(app, "spec.syncPolicy"))
	r.does("eject --yes --controller-target north").exits(0, "Ejected 2 members")
	same(t, "the policy", "true", north.Field(app, "spec.syncPolicy.automated.prune"))
}
