package takeover_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/takeover"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// mixed has a release of each tool.
func mixed(t *testing.T) platform {
	p := newPlatform(t)
	p.byFlux("infra", fluxLabels("kustomize", "flux-system"))
	p.byHelmRelease("chart")
	p.byArgo("shop", "")
	p.lists("infra", "chart, needs: [infra]", "shop")
	return p
}

func TestTakesOverFromEachToolAndGivesBack(t *testing.T) {
	p := mixed(t)
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS, %s}}"
	p.Apply("kustomize-controller", p.expand(fmt.Sprintf(namespace, "annotations: {old: c}, "+fluxLabels("kustomize", "infra"))))
	p.write("infra/namespace.yaml", fmt.Sprintf(namespace, "annotations: {old: c}"))
	running, settings := p.running(), p.settings()

	p.does(migrate)
	p.isTaken()
	same(t, "what runs", running, p.running())
	same(t, "Flux", "true true", p.flux.Field(kustomization+"infra", "spec.suspend")+" "+p.flux.Field(helmRelease+"chart", "spec.suspend"))
	holds(t, p.flux.Get(kustomization+"infra").GetAnnotations(), "kustomize.toolkit.fluxcd.io/reconcile:disabled")
	holds(t, p.flux.Get(application+"shop").GetAnnotations(), "argocd.argoproj.io/skip-reconcile:true")
	same(t, "Argo CD", `["example.com/other"] {}`,
		p.flux.Field(application+"shop", "metadata.finalizers")+" "+p.flux.Field(application+"shop", "spec.syncPolicy"))
	if !strings.HasSuffix(p.settings(), "[]") {
		t.Errorf("Helm still sees a release: %s", p.settings())
	}
	must(t, migrate(t.Context(), p.readOnly()))

	p.write("infra/namespace.yaml", fmt.Sprintf(namespace, ""))
	for _, file := range []string{"infra/objects.yaml", "shop/objects.yaml", "chart/templates/objects.yaml"} {
		p.write(file, configMap(strings.Split(file, "/")[0], "", "a: b"))
	}
	run := p.open(p.Config)
	run.Stack.Options.NoHooks = true
	ok(run.Stack.Apply(t.Context(), p.source(run)))(t)
	if left := p.running() + p.Field("Namespace/"+p.Namespace, "metadata"); strings.Contains(left, "old") || strings.Contains(left, "fluxcd") {
		t.Errorf("a field that has left the source is still there:\n%s", left)
	}

	p.does(eject)
	p.isGivenBack(settings)
	for name, manager := range map[string]string{"infra": "kustomize-controller", "chart": "helm-controller", "shop": "argocd-controller"} {
		same(t, "the manager of "+name, manager, p.Field("ConfigMap/"+name, "metadata.managedFields.0.manager"))
	}
}

func TestRefusesToChangeWhatRuns(t *testing.T) {
	p := newPlatform(t)
	p.byFlux("infra", "")
	p.byHelmRelease("chart", "dropped")
	p.write("infra/objects.yaml", configMap("infra", "", "a: other, old: c")+configMap("new", "", ""))
	p.lists("infra", "chart")

	plan, err := p.readOnly().Plan(t.Context())
	holds(t, err, "would change 3 objects")
	var changes []string
	for _, m := range plan.Members {
		for _, c := range m.Changes {
			changes = append(changes, fmt.Sprint(c.Action, " ", c.Ref.Name, " ", len(c.Diff) == 1 && c.Diff[0].Path == "data.a"))
		}
	}
	holds(t, changes, "update infra true", "create new false", "prune dropped false")

	run := p.open(p.Config)
	run.AllowChanges = true
	must(t, migrate(t.Context(), run))
	p.isTaken()
	same(t, "after it", "other <absent>", p.Field("ConfigMap/infra", "data.a")+" "+p.Field("ConfigMap/dropped", "data.a"))
}

func TestRefusesWhatItCannotMakeSafe(t *testing.T) {
	for want, spoil := range map[string]func(platform){
		"is managed by Kustomization": func(p platform) { p.flux.Delete(kustomization + "infra") },
		"is being deleted":            func(p platform) { p.flux.Delete(application + "shop") },
		"belongs to Helm's release": func(p platform) {
			p.write("renamed/objects.yaml", configMap("chart", "", "a: b, old: c, upgrade: 'true'"))
			p.lists("renamed")
		},
		"would undo its suspension": func(p platform) {
			p.write("infra/own.yaml", "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: chart, namespace: $FLUX}}")
		},
		"is damaged": func(p platform) {
			p.flux.Patch("someone", kustomization+"infra", "metadata: {annotations: {lockstep.dev/suspended: '{'}}")
		},
	} {
		t.Run(want, func(t *testing.T) {
			p := mixed(t)
			spoil(p)
			holds(t, migrate(t.Context(), p.readOnly()), want)
		})
	}
}

func TestGoesAFewReleasesAtATime(t *testing.T) {
	p := newPlatform(t)
	p.has(applicationSet+"set", trackedBy("root", "set"), "spec: {preservedFields: {annotations: [mine]}}")
	p.has(application+"root", trackedBy("root", "root"), "spec: {"+inCluster+", syncPolicy: {automated: {}}}")
	owner := "ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: set, uid: " +
		p.flux.Field(applicationSet+"set", "metadata.uid") + "}]"
	p.byArgo("a", owner)
	p.byArgo("b", owner)
	p.byFlux("infra", "")
	p.flux.Patch("flux", kustomization+"infra", p.expand("status: {inventory: {entries: [{id: $NS_infra__ConfigMap}, {id: _x__y_g_Role}]}}"))
	p.has(kustomization+"later", "", "spec: {dependsOn: [{name: infra}]}")
	p.lists("infra", "a, needs: [infra]", "b")
	running, settings := p.running(), p.settings()

	holds(t, migrate(t.Context(), p.readOnly("a")), "a needs infra")
	plan := ok(p.readOnly("infra", "a").Plan(t.Context()))(t)
	var order []string
	for _, c := range plan.Controllers {
		order = append(order, fmt.Sprint(c.Name, c.Left))
	}
	same(t, "what is suspended", "[infra[Role x:y] root[] set[] a[]]", fmt.Sprint(order))
	holds(t, plan.Warnings, "/later in here depends on infra")
	holds(t, plan.Remaining, p.expand("Application $FLUX/b"), p.expand("Kustomization $FLUX/later"))

	p.does(migrate, "infra", "a")
	same(t, "b's policy", "true", p.flux.Field(application+"b", "spec.syncPolicy.automated.selfHeal"))
	holds(t, p.flux.Field(applicationSet+"set", "spec"), "/metadata/finalizers", `"mine","argocd.argoproj.io/skip-reconcile"`)
	p.does(migrate)
	p.isTaken()

	p.does(eject, "a")
	same(t, "the policies", "true <none>", p.flux.Field(application+"a", "spec.syncPolicy.automated.selfHeal")+" "+
		p.flux.Field(application+"root", "spec.syncPolicy.automated"))
	p.does(eject)
	p.isGivenBack(settings)
	same(t, "what runs", running, p.running())
}

func TestARollbackLeavesWhatWasTakenRunning(t *testing.T) {
	p := mixed(t)
	running := p.running()
	p.does(migrate, "infra")
	p.does(migrate)
	ok(p.open(p.Config).Stack.Apply(t.Context(), deploy.Rollback{To: 1}))(t)
	same(t, "what runs", running, p.running())
}

func TestWaitsForWorkUnderWay(t *testing.T) {
	p := mixed(t)
	p.flux.Patch("argo", application+"shop", "operation: {sync: {}}")
	p.flux.Patch("flux", kustomization+"infra", "status: {conditions: [{type: Reconciling, status: 'True', reason: Progressing}]}")
	run, waits := p.open(p.Config), 0
	run.Note = func(text string) {
		switch {
		case strings.HasPrefix(text, "Waiting for Application"):
			waits++
			same(t, "a sync's policy", "true", p.flux.Field(application+"shop", "spec.syncPolicy.automated.selfHeal"))
			p.flux.Patch("argo", application+"shop", "operation: null")
		case strings.HasPrefix(text, "Waiting for Kustomization"):
			waits++
			p.Apply("kustomize-controller", p.expand(configMap("infra", fluxLabels("kustomize", "infra"), "a: newer, old: c")))
			p.flux.Patch("flux", kustomization+"infra",
				"status: {lastHandledReconcileAt: "+p.flux.Get(kustomization + "infra").GetAnnotations()["reconcile.fluxcd.io/requestedAt"]+"}")
		}
	}
	holds(t, migrate(t.Context(), run), "has come to differ from the stack")
	same(t, "the waits, and what Flux wrote", "2 newer", fmt.Sprint(waits, " ", p.Field("ConfigMap/infra", "data.a")))
}

func TestNoticesASuspensionThatIsUndone(t *testing.T) {
	p := mixed(t)
	run := p.open(p.Config)
	plan := ok(run.Plan(t.Context()))(t)
	must(t, run.Prepare(t.Context(), plan))
	p.flux.Patch("someone", kustomization+"infra", "spec: {suspend: false}")
	_, err := run.Apply(t.Context(), plan)
	holds(t, err, "something has undone its suspension")
}

func TestFindsAControllerThatDeploysElsewhere(t *testing.T) {
	p := newPlatform(t)
	p.byArgo("shop", "")
	p.flux.Patch("someone", application+"shop", "spec: {destination: {server: 'https://east.example.com'}}")
	p.lists("shop")
	settings := p.settings()
	// The stack's own cluster refuses the list, so only the other name for it shows the Application.
	open := func(elsewhere bool) *takeover.Takeover {
		run := p.open(p.without("/applications"))
		if elsewhere {
			run.Elsewhere = []*deploy.Cluster{ok(deploy.Connect("hub", p.Config))(t)}
		}
		return run
	}
	holds(t, migrate(t.Context(), open(false)), "which was not found")
	must(t, migrate(t.Context(), open(true)))
	holds(t, p.flux.Get(application+"shop").GetAnnotations(), `"context":"here"`)
	must(t, eject(t.Context(), open(true)))
	p.isGivenBack(settings)
}

// Once killed, a takeover is taken back or finished. The eject that follows a finished one is killed too.
func TestKilledAtEachWrite(t *testing.T) {
	t.Parallel()
	const most = 44
	for n := most; n > 0; n -= testenv.Sample(9, 1) {
		t.Run(fmt.Sprint(n, "-back"), func(t *testing.T) {
			p := mixed(t)
			running, settings := p.running(), p.settings()
			p.killed(n, migrate)
			p.does(eject)
			p.isGivenBack(settings)
			same(t, "what runs", running, p.running())
		})
		t.Run(fmt.Sprint(n, "-on"), func(t *testing.T) {
			p := mixed(t)
			running, settings := p.running(), p.settings()
			cut := p.killed(n, migrate)
			p.does(migrate)
			p.isTaken()
			ejectCut := p.killed(n, eject)
			p.does(eject)
			p.isGivenBack(settings)
			same(t, "what runs", running, p.running())
			t.Logf("killed after write %d: the takeover %v, the eject %v", n, cut, ejectCut)
			if n == most && (cut || ejectCut) {
				t.Error("there are more writes than this test kills at")
			}
		})
	}
}
