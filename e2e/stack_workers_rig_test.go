//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
)

// In mixed, west is a wave of its own, which only its worker reaches.
const (
	eastAndTarget = "clusters: [{context: east, labels: {tier: canary}}, {target: west, labels: {tier: prod}}]\n"
	mixed         = eastAndTarget + "waves: [{name: canary, selector: tier=canary}, {name: prod, selector: tier=prod}]\n"
)

type clusterHook = func(context string, r kubetest.Request) (*http.Response, error)

// workerRig is a stack's folder with a hub and workers, each a process. The user's kubeconfig has only east, and each worker's
// only its own cluster, whose name it and its target have.
type workerRig struct {
	stackFolder
	user hubUser
	// address is the hub's. workerEnv is added to the workers' environment.
	address   string
	workerEnv []string
	// hook, if set, sees every request to a cluster.
	hook        *atomic.Pointer[clusterHook]
	kubeconfigs map[string]string

	mu      *sync.Mutex
	running map[string]*process
	ended   *[]*process
}

// newWorkerRig starts the hub, which is reached at the address that through gives, if that is set.
func newWorkerRig(s stackFolder, through func(address string) string) *workerRig {
	t := s.t
	r := &workerRig{stackFolder: s, address: loopbackAddress(t), hook: new(atomic.Pointer[clusterHook]), kubeconfigs: map[string]string{},
		mu: new(sync.Mutex), running: map[string]*process{}, ended: new([]*process)}
	for _, context := range contexts {
		r.kubeconfigs[context] = kubetest.ProxyEach(t, map[string]*rest.Config{context: s.in[context].Config},
			func(context string, request kubetest.Request) (*http.Response, error) {
				if hook := r.hook.Load(); hook != nil {
					return (*hook)(context, request)
				}
				return request.Forward()
			})
	}
	url := "http://" + r.address
	if through != nil {
		url = through(r.address)
	}
	r.user = newHubUser(t, "LOCKSTEP_HUB="+url, "LOCKSTEP_TOKEN="+hubtest.AdminToken, "LOCKSTEP_ADMIN_TOKEN="+hubtest.AdminToken)
	t.Cleanup(func() {
		for _, p := range r.processes() {
			kill(p)
			if t.Failed() {
				t.Logf("%s:\n%.3000s", p.Args, p.Output())
			}
		}
	})
	r.restart("hub").await("The hub is ready")
	return r
}

// processes are the hubs and workers that have run.
func (r *workerRig) processes() []*process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(*r.ended)
}

// restart kills the hub or a cluster's worker, and starts another.
func (r *workerRig) restart(name string, flags ...string) *process {
	r.stop(name, syscall.SIGKILL)
	user, args := r.user, []string{"hub", "--listen", r.address, "--db", "hub.db"}
	if name != "hub" {
		user.env = slices.Concat(user.env, r.workerEnv, []string{"KUBECONFIG=" + r.kubeconfigs[name]})
		args = []string{"worker", name, "--context", name, "--ttl=5s", "--report-interval=0"}
	}
	p := user.run(append(args, flags...)...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[name], *r.ended = p, append(*r.ended, p)
	return p
}

func (r *workerRig) stop(name string, signal syscall.Signal) {
	r.mu.Lock()
	p := r.running[name]
	delete(r.running, name)
	r.mu.Unlock()
	if p != nil {
		_ = p.Process.Signal(signal)
		_ = p.Wait()
	}
}

// connect starts workers, and waits until the hub has them.
func (r *workerRig) connect(names ...string) {
	for _, name := range names {
		defer r.restart(name).await("the worker is connected")
	}
}

// connectWithKey starts a worker that has the key of the SOPS fixtures, and copies some of those into the folder.
func (r *workerRig) connectWithKey(name string, copies map[string]string) {
	fixtures, err := filepath.Abs("testdata/sops.fixtures")
	r.user.check(err)
	r.workerEnv = []string{"SOPS_AGE_KEY_FILE=" + filepath.Join(fixtures, "key.txt")}
	r.connect(name)
	for from, to := range copies {
		text, err := os.ReadFile(filepath.Join(fixtures, from))
		r.user.check(err)
		r.write(to, string(text))
	}
}

// leave stops a worker, and waits until the hub knows.
func (r *workerRig) leave(name string) {
	r.stop(name, syscall.SIGTERM)
	kubetest.Eventually(r.t, "worker "+name+" offline", func() bool {
		var workers []struct {
			Name   string
			Online bool
		}
		r.user.check(json.Unmarshal([]byte(r.does("worker list -o json").exits(0)), &workers))
		for _, w := range workers {
			if w.Name == name {
				return !w.Online
			}
		}
		return false
	})
}

// does starts a command line in the folder. Its variables outrank the user's.
func (r *workerRig) does(line string, variables ...string) *process {
	user := r.user
	user.home, user.env = r.dir, slices.Concat(user.env, []string{"KUBECONFIG=" + r.kubeconfigs["east"]}, variables)
	return user.run(strings.Fields(line)...)
}

// token returns the variable for a new one.
func (r *workerRig) token(name string, rights ...string) string {
	var made struct{ Token string }
	text := r.does("token create " + name + " -o=json --allow=" + strings.Join(rights, " --allow=")).exits(0)
	r.user.check(json.Unmarshal([]byte(text), &made))
	return "LOCKSTEP_TOKEN=" + made.Token
}

// at runs do, once, in place of the first request that matches. The request fails unless do returns true.
func (r *workerRig) at(match moment, do func() (forward bool)) {
	var mu sync.Mutex
	var done bool
	hook := func(context string, request kubetest.Request) (*http.Response, error) {
		mu.Lock()
		now := !done && match(context, request)
		done = done || now
		mu.Unlock()
		if now && !do() {
			return nil, errCutOff
		}
		return request.Forward()
	}
	r.hook.Store(&hook)
}

// awaitLevel waits for the stack's status to have every member current.
func (r *workerRig) awaitLevel(t *testing.T) {
	t.Helper()
	kubetest.Eventually(t, "a stack that is level", func() bool {
		var status struct{ Members []struct{ State string } }
		p := r.does("status -o json")
		return p.Wait() == nil && json.Unmarshal([]byte(p.Output()), &status) == nil && len(status.Members) > 0 &&
			!slices.ContainsFunc(status.Members, func(m struct{ State string }) bool { return m.State != "current" })
	})
}
