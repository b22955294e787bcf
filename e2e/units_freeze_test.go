package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

func TestUnits_AFreezeAdvisesAFlagThatWorks(t *testing.T) {
	t.Parallel()
	f, h := newFixture(t), newAdminHub(t)
	var thawed atomic.Bool
	// The cluster is shared, so only this worker finds it frozen.
	frozen := kubetest.ProxyEach(t, map[string]*rest.Config{"east": f.Config}, func(_ string, r kubetest.Request) (*http.Response, error) {
		if thawed.Load() || !strings.HasSuffix(r.URL.Path, "/configmaps/lockstep-freeze") {
			return r.Forward()
		}
		const marker = `{"data": {"format": "1", "reason": "the sale", "actor": "sre", "since": "2026-01-01T00:00:00Z"}}`
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
			Body: io.NopCloser(strings.NewReader(marker))}, nil
	})
	newHubUser(t, append(h.envWith("edge", "worker.connect@edge"), "KUBECONFIG="+frozen)...).
		run("worker", "edge", "-n", f.Namespace).await("the worker is connected")
	h.check(os.WriteFile(filepath.Join(h.home, "unit.yaml"), []byte(kubetest.ConfigMap("unit", "a: b")), 0o600))
	h.run("space", "create", "prod").exits(0)
	h.run("unit", "create", "prod/cart", "unit.yaml", "--target=east").exits(0)
	for _, line := range []string{"unit apply prod/cart --wait", "unit destroy prod/cart --wait",
		"rollout start prod/cart", "rollout rollback one"} {
		words := strings.Fields(line)
		h.run(words...).exits(1, "the sale", "`lockstep unfreeze --context east`", "pass --override-freeze")
		if words[1] == "start" {
			words = append(words, "--name=one")
		}
		h.run(append(words, "--override-freeze")...).exits(0)
	}

	// One that comes in the middle of a rollout halts it.
	thawed.Store(true)
	h.run("rollout", "start", "prod/cart", "--name=two", "--wave=all", "--approval=all").exits(0, "`lockstep rollout approve two all`")
	thawed.Store(false)
	h.run("rollout", "approve", "two", "--wait").exits(1, "is halted at wave all", "the sale", "`lockstep rollout resume two`")
	h.run("rollout", "resume", "two", "--wait", "--override-freeze").exits(0, "two is committed")
}
