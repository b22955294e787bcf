package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/following"
	"github.com/lockstep-fleet/lockstep/internal/k8s/kubetest"
	"github.com/lockstep-fleet/lockstep/internal/testenv"
)

// A commit to both releases makes about this many writes, beside those to Leases.
const writesOfACommit = 36

// TestFollow_LeadersAreKilled kills the leader of two replicas at one of its writes, which may or may not have arrived.
func TestFollow_LeadersAreKilled(t *testing.T) {
	f, random := newFollowed(t), rand.New(rand.NewPCG(22, 0))
	var fuse atomic.Int64
	var arrives atomic.Bool
	blown, killed := make(chan struct{}), make(chan struct{})
	fused := followed{f.via(func(_ string, r kubetest.Request) (*http.Response, error) {
		if !r.Writes() || strings.Contains(r.URL.Path, "/leases") || fuse.Add(-1) != 0 {
			return r.Forward()
		}
		if arrives.Load() {
			if response, err := r.Forward(); err == nil {
				_ = response.Body.Close()
			}
		}
		select {
		case blown <- struct{}{}:
			<-killed
		case <-t.Context().Done():
		}
		return nil, errCutOff
	})}
	replicas, started := map[string]follower{}, 0
	start := func() {
		started++
		name := fmt.Sprint("replica-", started)
		replicas[name] = fused.followAs(name, "--lock-ttl=2s")
	}
	lease := following.Lease{Client: f.homeClient(), Namespace: f.Namespace, Stack: "platform"}
	home := f.home()
	read := func() following.Follower {
		found, err := lease.Read(t.Context())
		if err != nil || found == nil {
			return following.Follower{}
		}
		return *found
	}

	f.lists(westLast, "a", "b, needs: a")
	version, good, head := 0, 0, f.commit("a=0 b=0")
	// A bad commit fails in the last member, when all the others have it.
	push := func() {
		version++
		if random.IntN(3) == 0 {
			head = f.commit(fmt.Sprintf("a=%d b=refused", version))
		} else {
			good, head = version, f.commit(fmt.Sprintf("a=%d b=%[1]d", version))
		}
	}
	settled := func() bool {
		r := read()
		ledger, err := home.Load(t.Context(), nil)
		live := fmt.Sprintf("set a=%d b=%[1]d", good)
		decided := slices.Contains([]following.State{following.Committed, following.Reverted}, r.Of(r.Head.ID).State)
		return err == nil && r.Head.Short() == head && decided && r.Told == ledger.Number() && len(ledger.Debts()) == 0 &&
			ledger.Current().Commit.Subject == live
	}
	start()
	start()
	kubetest.Eventually(t, "the first commit", settled)
	f.refuses("west", "b", "refused")

	kills := testenv.Sample(3, 50)
	for kill := 1; kill <= kills; kill++ {
		arrives.Store(random.IntN(2) == 0)
		fuse.Store(1 + random.Int64N(writesOfACommit))
		push()
		kubetest.Eventually(t, "the leader to reach its end", func() bool {
			select {
			case <-blown:
				return true
			default:
			}
			if fuse.Load() > 0 && settled() {
				push()
			}
			return false
		})
		// One that has lost the lead may still be finishing its rollout, so the write was not always the leader's.
		leader, _, _ := strings.Cut(read().Leader, "/")
		if p, alive := replicas[leader]; alive {
			_ = p.Process.Kill()
			delete(replicas, leader)
			start()
		}
		killed <- struct{}{}
		// In between, the next leader is killed as it recovers, with more commits behind it.
		if kill%4 == 0 || kill == kills {
			kubetest.Eventually(t, "the last good commit to be live", settled)
			want := fmt.Sprintf("a=%d b=%[1]d", good)
			f.holds(want, want)
		}
	}
	t.Logf("%d replicas were killed, over %d commits and %d revisions", started-2, version, f.ledger().Number())
}
