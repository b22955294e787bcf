package hub_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	leasehub "github.com/lockstep-fleet/lockstep/internal/leases/hub"
	"github.com/lockstep-fleet/lockstep/lease"
)

// spell is a tenure, and the time in which its holder could rely on it.
type spell struct {
	token       int32
	from, until time.Time
}

// load has clients contend for leases through two hubs, by the real clock.
type load struct {
	mu     sync.Mutex
	spells map[string][]spell
}

const loadTTL = 2 * time.Second

// contend runs on to its deadline when it cannot release, as a holder that is cut off would.
func (l *load) contend(ctx context.Context, client *lease.Client, name, holder string) {
	for n := 0; ctx.Err() == nil; n++ {
		sent, session := time.Now(), fmt.Sprint(holder, n)
		grant, err := client.Acquire(ctx, ns, name, lease.AcquireRequest{Holder: holder, Session: session,
			TTLSeconds: int32(loadTTL / time.Second)})
		s := spell{grant.FencingToken, time.Now(), sent.Add(loadTTL)}
		time.Sleep(5 * time.Millisecond)
		if err != nil || !grant.Acquired {
			continue
		}
		stopped := time.Now()
		if name != "kept" && client.Release(ctx, ns, name, lease.ReleaseRequest{Holder: holder, Session: session}) == nil &&
			stopped.Before(s.until) {
			s.until = stopped
		}
		l.mu.Lock()
		l.spells[name] = append(l.spells[name], s)
		l.mu.Unlock()
	}
}

// await returns once each lease has been granted again.
func (l *load) await(t *testing.T, names ...string) {
	since := time.Now()
	eventually(t, "each lease is granted", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return !slices.ContainsFunc(names, func(name string) bool {
			return !slices.ContainsFunc(l.spells[name], func(s spell) bool { return s.from.After(since) })
		})
	})
}

func (l *load) check(t *testing.T) {
	for name, spells := range l.spells {
		// An answer that came after its deadline was no use to its holder.
		seen := map[int32]bool{}
		spells = slices.DeleteFunc(spells, func(s spell) bool {
			if seen[s.token] {
				t.Errorf("token %d of %s was granted twice", s.token, name)
			}
			seen[s.token] = true
			return s.from.After(s.until)
		})
		slices.SortFunc(spells, func(a, b spell) int { return a.from.Compare(b.from) })
		for i := 1; i < len(spells); i++ {
			if before, s := spells[i-1], spells[i]; s.token <= before.token || s.from.Before(before.until) {
				t.Errorf("%s went from %+v to %+v", name, before, s)
			}
		}
		t.Logf("%s had %d tenures, up to token %d", name, len(spells), spells[len(spells)-1].token)
	}
}

func (r *rig) take(name, holder string) lease.Grant {
	r.t.Helper()
	var grant lease.Grant
	eventually(r.t, "the hub answers", func() bool {
		var err error
		grant, err = r.Acquire(r.ctx, ns, name, ask(holder))
		return err == nil
	})
	return grant
}

func (r *rig) permit(holder string) string {
	return r.post("/v1alpha1/budgets/hosts/acquire", `{"holder":"`+holder+`"}`).body
}

// jobLease is a worker's or a seat's.
type jobLease struct {
	LeaseNamespace, LeaseName string
	rig                       *rig
	token                     string
}

func (r *rig) call(method, path, token, body string, into any) {
	r.t.Helper()
	reply := r.raw(method, "/v1alpha1"+path, token, body)
	if reply.status != http.StatusOK {
		r.t.Fatalf("%s gave %+v", path, reply)
	}
	r.ok(json.Unmarshal([]byte(reply.body), into))
}

func (r *rig) workerAndSeat() []jobLease {
	const admin, organization = hubtest.AdminToken, `{"cluster": "east", "organization": {"name": "cart", "digest": "d", "seats": [
		{"name": "a", "revision": "r", "limits": {"turnsPerHour": 1, "toolCallsPerTurn": 1, "centsPerDay": 1, "hops": 1, "turnSeconds": 1}}]}}`
	var credential struct{ Token string }
	r.call(http.MethodPut, "/organizations/cart", admin, organization, &struct{}{})
	r.call(http.MethodPost, "/organizations/cart/seats/a/credential", admin, `{"cluster": "east"}`, &credential)
	worker, seat := jobLease{rig: r, token: admin}, jobLease{rig: r, token: credential.Token}
	r.call(http.MethodPost, "/workers/edge/register", admin, `{}`, &worker)
	r.call(http.MethodGet, "/seat", seat.token, "", &seat)
	return []jobLease{worker, seat}
}

func (j jobLease) take(holder string) (grant lease.Grant) {
	eventually(j.rig.t, "the hub answers", func() bool {
		var err error
		grant, err = hubtest.Client(j.rig.t, j.token, j.rig.hub.URL).Acquire(j.rig.ctx, j.LeaseNamespace, j.LeaseName, ask(holder))
		return err == nil
	})
	return grant
}

// TestFailover_ToAStandbyThatLostTheLastWrites has a database for each kind of hub, as servers are slow to make.
func TestFailover_ToAStandbyThatLostTheLastWrites(t *testing.T) {
	t.Parallel()
	p := storetest.NewPair(t)

	stays := start(t, p.Database("stays", p.Standby, p.Primary), &clocks{}, leasehub.Options{})
	restarts := start(t, p.Database("restarts", p.Primary, p.Standby), &clocks{}, leasehub.Options{})
	trusts := start(t, p.Database("trusts", p.Primary, p.Standby), &clocks{}, leasehub.Options{LosslessFailover: true})
	trusts.acquire(ask("a"), 1)
	for _, r := range []*rig{stays, restarts} {
		r.beforeTheLag()
	}
	jobs := stays.workerAndSeat()
	db := must(store.Open(t.Context(), stays.hub.Config.DB, store.Options{}))
	defer func() { _ = db.Close() }()
	terms := &catalog.Catalog{DB: db}

	config := hub.Config{DB: p.Database("busy", p.Primary, p.Standby), Leases: leasehub.Options{MaxTTL: loadTTL}}
	busy, names := &load{spells: map[string][]spell{}}, []string{"a", "b", "c"}
	var clients sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	var client *lease.Client
	for _, holder := range []string{"east", "west"} {
		own := hubtest.Client(t, hubtest.AdminToken, hubtest.Start(t, config).URL)
		for _, name := range names {
			clients.Go(func() { busy.contend(ctx, own, name, holder) })
		}
		client = own
	}
	busy.await(t, names...)

	p.Lag()
	for _, r := range []*rig{stays, restarts} {
		r.whatIsLost()
	}
	for _, job := range jobs {
		stays.granted(1, job.take("lost"), nil)
	}
	lostTerm := must(terms.BeginTerm(t.Context()))
	clients.Go(func() { busy.contend(ctx, client, "kept", "north") })
	names = append(names, "kept")
	busy.await(t, names...)
	restarts.hub.Stop()
	p.Must(p.Primary.Crash())
	p.Must(p.Standby.Promote())
	busy.await(t, names...)
	stop()
	clients.Wait()
	busy.check(t)

	// The former primary is back, takes writes, and is first in the URL.
	p.Must(p.Primary.Restart())
	restarts.restart(func() {})
	for _, job := range jobs {
		stays.granted(refused, job.take("early"), nil)
	}
	for _, r := range []*rig{stays, restarts} {
		r.afterTheFailover()
	}
	for _, job := range jobs {
		if grant := job.take("next"); !grant.Acquired || grant.FencingToken <= 1 {
			t.Errorf("after the embargo %s gave %+v", job.LeaseNamespace, grant)
		}
	}
	eventually(t, "a term begins", func() bool { return errorOf(terms.BeginTerm(t.Context())) == nil })
	if err := terms.CheckTerm(lostTerm); err == nil {
		t.Error("the leader of a lost term still leads")
	}
	if grant := trusts.take("new", "a"); !grant.Acquired {
		t.Errorf("a hub that trusts its standby gave %+v", grant)
	}
	trusts.renew(renewal("a", 1), 1)
}

func (r *rig) beforeTheLag() {
	for _, name := range []string{name, "steady", "nearly-spent"} {
		r.granted(1, r.take(name, "a"), nil)
	}
	r.exec(`UPDATE leases SET state = $1 WHERE name = 'shop/nearly-spent'`, fmt.Sprintf(`{"tenant":"default","token":%d}`, math.MaxInt32-5))
	if made := r.raw(http.MethodPut, "/v1alpha1/budgets/hosts", hubtest.AdminToken, `{"maxUnavailable":1}`); made.status != http.StatusOK {
		r.t.Fatalf("%+v", made)
	}
}

func (r *rig) whatIsLost() {
	r.release("a", 1)
	r.acquire(ask("b"), 2)
	r.granted(1, r.take("unknown", "b"), nil)
	if permit := r.permit("b"); !strings.Contains(permit, `"fencingToken":1`) {
		r.t.Fatal(permit)
	}
}

func (r *rig) afterTheFailover() {
	r.granted(refused, r.take("unknown", "c"), nil)
	if now := r.get(); now.Holder != "a" {
		r.t.Fatalf("the hub is not on the standby, or that has lost nothing: %+v", now)
	}
	r.renew(renewal("a", 1), refused)
	r.acquire(ask("a"), refused)
	if checked := r.post(path+"/check", `{"fencingToken":1}`); !strings.Contains(checked.body, `"valid":false`) {
		r.t.Errorf("a token that was superseded is valid: %+v", checked)
	}

	// A holder that has never lapsed carries on, and so does its lease.
	keeper := &lease.Keeper{Client: r.Client, Namespace: ns, Name: "steady", Holder: "a", TTL: time.Minute}
	tenure := must(keeper.Resume(lease.Standing{Token: 1, Session: "a", Deadline: time.Now().Add(time.Minute)}))
	eventually(r.t, "the steady holder is answered", func() bool { s, _ := tenure.Standing(); return s.Lease.Holder != "" })
	r.ok(cmp.Or(context.Cause(tenure.Context()), tenure.Release(r.ctx)))
	if grant := r.take("steady", "c"); !grant.Acquired || grant.FencingToken <= 1 {
		r.t.Errorf("after its holder has vouched for it, a lease gave %+v", grant)
	}

	r.pass(leasehub.DefaultMaxTTL - time.Second)
	r.acquire(ask("c"), refused)
	if permit := r.permit("c"); !strings.Contains(permit, "grants nothing") {
		r.t.Errorf("a permit was not held back: %s", permit)
	}
	r.pass(time.Second)
	for _, name := range []string{name, "unknown"} {
		if grant := r.take(name, "c"); !grant.Acquired || grant.FencingToken <= 2 {
			r.t.Errorf("after the embargo %s gave %+v", name, grant)
		}
	}
	if permit := r.permit("c"); !strings.Contains(permit, `"acquired":true`) || strings.Contains(permit, `"fencingToken":1}`) {
		r.t.Errorf("after the embargo a permit gave %s", permit)
	}
	r.wantStatus(http.StatusConflict, errorOf(r.Acquire(r.ctx, ns, "nearly-spent", ask("c"))))

	eventually(r.t, "the embargo is written off",
		func() bool { return len(r.query(`SELECT name FROM settings WHERE name LIKE '%served'`)) > 0 })
	r.restart(func() {})
	if grant := r.take("later", "c"); !grant.Acquired {
		r.t.Errorf("after a restart the hub gave %+v", grant)
	}
}

// A demotion need not close any connection.
func TestFailover_LeavesANodeThatTurnsReadOnly(t *testing.T) {
	t.Parallel()
	p := storetest.NewPair(t)
	r := start(t, p.Database("hub", p.Primary, p.Standby), &clocks{}, leasehub.Options{})
	r.acquire(ask("a"), 1)
	p.Lag()
	p.Ask(p.Primary, "ALTER SYSTEM SET default_transaction_read_only = on")
	p.Ask(p.Primary, "SELECT pg_reload_conf()")
	p.Must(p.Standby.Promote())
	vouched := renewal("a", 1)
	vouched.Unbroken = true
	eventually(t, "a renewal is written", func() bool { return errorOf(r.Renew(r.ctx, ns, name, vouched)) == nil })
	r.renew(vouched, 1)
}
