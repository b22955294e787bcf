package deploy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
	"github.com/lockstep-fleet/lockstep/release"
)

func TestMain(m *testing.M) { os.Exit(sandboxtest.Main(m)) }

// ok ends the test at an error: ok(call())(t) is the call's value.
func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// shop is a release, in a new namespace of some clusters.
func shop(t *testing.T, clusters ...string) *deploy.Deployment {
	d := &deploy.Deployment{Name: "shop", Namespace: sandboxtest.FleetNamespace(t), Options: deploy.Options{Actor: "author", Atomic: true}}
	for _, name := range clusters {
		d.Clusters = append(d.Clusters, ok(deploy.Connect(name, sandboxtest.Fleet(t).Config(name)))(t))
	}
	return d
}

func version(v string) deploy.Source {
	text := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {version: %s}}", v)
	return deploy.Source{Spec: source.Spec{Ref: chart.Ref{Location: "-"}},
		Loader: source.NewLoader(func() io.Reader { return strings.NewReader(text) }, func(string) {})}
}

// runs asks the clusters themselves.
func runs(t *testing.T, d *deploy.Deployment, want ...string) {
	t.Helper()
	var got []string
	for _, c := range d.Clusters {
		core := ok(corev1.NewForConfig(sandboxtest.Fleet(t).Config(c.Name)))(t)
		got = append(got, ok(core.ConfigMaps(d.Namespace).Get(t.Context(), "shop", metav1.GetOptions{}))(t).Data["version"])
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the clusters run %q, want %q", got, want)
	}
}

func TestAFleetIsPlannedAppliedApprovedAndRolledBack(t *testing.T) {
	ctx, d := t.Context(), shop(t, "east", "west", "north")
	ok(d.Apply(ctx, version("one")))(t)

	d.Rollout.Park = true
	d.File = &stackfile.File{
		Clusters: []stackfile.Cluster{{Context: "east"}, {Context: "west"}, {Context: "north"}},
		Waves:    []releases.Wave{{Name: "canary"}, {Name: "prod", Approval: true}},
		WaveOf:   map[string]string{"east": "canary", "west": "prod", "north": "prod"},
	}
	plan := ok(d.Plan(ctx, version("two")))(t)
	if plan.Quiet || plan.Revision != 2 || len(plan.Members) != 3 || !slices.Equal(plan.Waves[1].Clusters, []string{"west", "north"}) {
		t.Fatalf("the plan is %+v", plan)
	}
	runs(t, d, "one", "one", "one")
	saved := ok(deploy.ReadPlan("plan", bytes.NewReader(ok(plan.Save(ctx))(t))))(t)

	d.File.Waves[1].Approval = false
	if _, err := d.Apply(ctx, saved); !errors.As(err, new(*deploy.WavesError)) {
		t.Fatalf("a saved plan without its gate: %v", err)
	}
	d.File.Waves[1].Approval = true
	if o := ok(d.Apply(ctx, saved))(t); o.Changed || !o.Fleet.Pending.Rollout.Parked {
		t.Fatalf("it did not park: %+v", o)
	}
	runs(t, d, "two", "one", "one")
	status := ok(d.Status(ctx, deploy.StatusQuery{}))(t)
	if status.Next.Kind != releases.StepApproval || status.Attention || status.Members[1].State != "waiting" {
		t.Fatalf("the status is %+v", status)
	}

	approver := &deploy.Deployment{Name: d.Name, Namespace: d.Namespace, Clusters: d.Clusters[:1], Options: deploy.Options{Actor: "approver"}}
	if _, err := approver.Approve(ctx, deploy.Approval{Revision: 1}); !errors.As(err, new(*deploy.ApprovalError)) {
		t.Fatalf("an approval of another revision: %v", err)
	}
	ok(approver.Approve(ctx, deploy.Approval{Revision: 2, Wave: "prod"}))(t)
	if o := ok(d.Resume(ctx))(t); !o.Changed || o.Revision.Approvals[0].Actor != "approver" {
		t.Fatalf("it did not commit: %+v", o)
	}
	runs(t, d, "two", "two", "two")

	_, err := d.Apply(ctx, deploy.Rollback{To: 9})
	if remedies := remedy.In(err); len(remedies) != 1 || remedies[0].Action != remedy.History || strings.Contains(err.Error(), "lockstep") {
		t.Fatalf("a rollback to no revision: %v", err)
	}
	rollback := ok(d.WholeRollback(ctx, 0))(t)
	rollback.Reviewed = &deploy.Review{Digest: "another"}
	if _, err := d.Apply(ctx, rollback); err == nil {
		t.Fatal("a rollback ran that was not the one reviewed")
	}
	rollback.Reviewed.Digest = ok(d.Plan(ctx, rollback))(t).Digest()
	ok(d.Apply(ctx, rollback))(t)
	runs(t, d, "one", "one", "one")
	if history := ok(d.History(ctx, 0))(t).Revisions; len(history) != 3 || history[2].RollbackTo != 1 {
		t.Errorf("the history has %d revisions, and ends with %+v", len(history), history[len(history)-1])
	}

	ok(d.Apply(ctx, deploy.Uninstall{}))(t)
	if o := ok(d.Apply(ctx, deploy.Uninstall{IfPresent: true}))(t); !o.Quiet || o.Revision.Operation != release.OperationUninstall {
		t.Errorf("a second uninstall is a %s, and quiet: %t", o.Revision.Operation, o.Quiet)
	}
}

func TestALoneClusterTakesTheSameCallsAndKeepsNoLedger(t *testing.T) {
	ctx, d := t.Context(), shop(t, "east")
	ok(d.Apply(ctx, version("one")))(t)
	ok(d.Apply(ctx, version("two")))(t)
	if diff := ok(d.Diff(ctx, 1, 0))(t); diff.To != 2 || diff.Differing != 1 {
		t.Errorf("the diff is %+v", diff)
	}
	if o := ok(d.Apply(ctx, deploy.Rollback{}))(t); !o.Changed || o.Fleet != nil || o.Members[0].Record.Revision != 3 {
		t.Errorf("the outcome is %+v", o)
	}
	runs(t, d, "one")

	d.File = stackfile.OneWave([]stackfile.Cluster{{Context: "east"}})
	if status := ok(d.Status(ctx, deploy.StatusQuery{}))(t); status.Latest != nil {
		t.Errorf("it has the fleet revision %+v", status.Latest)
	}
}

func TestALoneRollbackIsHeldToItsReviewUnderTheLock(t *testing.T) {
	ctx, d := t.Context(), shop(t, "east")
	ok(d.Apply(ctx, version("one")))(t)
	ok(d.Apply(ctx, version("two")))(t)
	rollback := deploy.Rollback{To: 1}
	rollback.Reviewed = &deploy.Review{Digest: ok(d.Plan(ctx, rollback))(t).Digest()}
	// A fence is passed once the lock is held.
	d.Options.Fence = func() error {
		maps := ok(corev1.NewForConfig(sandboxtest.Fleet(t).Config("east")))(t).ConfigMaps(d.Namespace)
		_, err := maps.Patch(ctx, "shop", types.MergePatchType, []byte(`{"data": {"version": "theirs"}}`), metav1.PatchOptions{})
		return err
	}
	if _, err := d.Apply(ctx, rollback); !strings.Contains(fmt.Sprint(err), "than you were shown") {
		t.Fatalf("a rollback over a change that was not reviewed: %v", err)
	}
	runs(t, d, "theirs")
	rollback.Reviewed.Digest = ok(d.Plan(ctx, rollback))(t).Digest()
	ok(d.Apply(ctx, rollback))(t)
	runs(t, d, "one")
}
