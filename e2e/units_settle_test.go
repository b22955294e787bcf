package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

func TestUnits_OneThatSettlesMakesRoomAndSharesItsWatchOfPods(t *testing.T) {
	t.Parallel()
	f, h := newFixture(t), newAdminHub(t)
	var watches atomic.Int64
	counted := kubetest.ProxyEach(t, map[string]*rest.Config{"east": f.Config}, func(_ string, r kubetest.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/pods") && r.URL.Query().Has("watch") {
			watches.Add(1)
		}
		return r.Forward()
	})
	worker := newHubUser(t, append(h.envWith("edge", "worker.connect@edge"), "KUBECONFIG="+counted)...).
		run("worker", "edge", "-n", f.Namespace, "--concurrency=1", "--settle=4m", "--grace=1s")
	defer kill(worker)
	worker.await("the worker is connected")
	h.run("space", "create", "prod").exits(0)
	for _, name := range []string{"sound", "broken"} {
		text := fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: "app:%[1]s"}]}}}}`, name)
		h.check(os.WriteFile(filepath.Join(h.home, name+".yaml"), []byte(text), 0o600))
		h.run("unit", "create", "prod/"+name, name+".yaml", "--target=east").exits(0)
	}
	h.run("unit", "apply", "prod/sound").exits(0)
	kubetest.Eventually(t, "a watch of pods", func() bool { return watches.Load() > 0 })
	h.run("unit", "apply", "prod/broken", "--wait").exits(1, "cannot pull")
	h.run("unit", "list").exits(0, "apply pending")
	if count := watches.Load(); count != 1 {
		t.Errorf("the worker has watched the pods %d times", count)
	}
}
