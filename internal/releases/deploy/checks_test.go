package deploy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/sandbox/sandboxtest"
)

func TestWithoutItsFileAFleetThatIsDialledRunsOnlyCELChecks(t *testing.T) {
	ctx, author := t.Context(), shop(t, "east", "west")
	ok(author.Apply(ctx, version("one")))(t)
	clusters := []stackfile.Cluster{{Context: "east"}, {Context: "west"}}
	other := *author
	other.File, other.Rollout.KeptChecks = stackfile.OneWave(clusters), true
	approved := func(check stackfile.Check) {
		check.Name, check.Interval, check.Timeout = "c", time.Second, time.Minute
		author.Rollout.Park, author.Rollout.Supersede = true, true
		author.File = &stackfile.File{Clusters: clusters, WaveOf: map[string]string{"east": "canary", "west": "prod"},
			Waves:  []releases.Wave{{Name: "canary"}, {Name: "prod", Approval: true, Checks: []string{"c"}}},
			Checks: map[string][]stackfile.Check{"prod": {check}}}
		other.Rollout.Shown = ok(author.Apply(ctx, version("two")))(t).Fleet.Pending.ID
		ok(other.Approve(ctx, deploy.Approval{Wave: "prod"}))(t)
	}
	says := func(err error, want string) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Fatalf("got %v, want %s", err, want)
		}
	}

	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a ledger has had a request sent") }))
	defer server.Close()
	approved(stackfile.Check{Probe: probe.HTTP{URL: server.URL}})
	says(other.CanCarryOn(ctx), "check c of wave prod cannot run on west: it sends a request")

	secrets := ok(corev1.NewForConfig(sandboxtest.Fleet(t).Config("east")))(t).Secrets(author.Namespace)
	ok(secrets.Patch(ctx, "lockstep-fleet.shop", types.MergePatchType, []byte(`{"data": {"checks": "AAAA"}}`), metav1.PatchOptions{}))(t)
	_, err := other.CarryOn(ctx)
	says(err, "check c of wave prod needs the file: what the ledger has of it is damaged")
	runs(t, author, "two", "one")

	approved(stackfile.Check{CEL: &health.Expectation{APIVersion: "v1", Kind: "ConfigMap", Name: "shop", Expression: "!has(self.data)"}})
	_, err = other.CarryOn(ctx)
	says(err, "check c of wave prod failed on west")
	runs(t, author, "one", "one")
	if data := ok(secrets.Get(ctx, "lockstep-fleet.shop", metav1.GetOptions{}))(t).Data; len(data) != 2 {
		t.Errorf("after the decision, the ledger has %d keys", len(data))
	}
}
