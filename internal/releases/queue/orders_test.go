package queue_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

var east = []string{"east"}

func order(body string) map[string]releases.Order {
	return map[string]releases.Order{"east": {Body: []byte(body)}}
}

// leaveBehind commits a change without east.
func leaveBehind(t *testing.T, s releases.Session, change string, orders map[string]releases.Order) {
	must(0, s.Hold(t.Context(), change, orders))
	must(0, s.Resolve(t.Context(), releases.Resolution{Change: change, Behind: east}))
}

func withBlob(t *testing.T, s releases.Session, blob, reportTo string) map[string]releases.Order {
	digest := queue.Digest([]byte(blob))
	must(0, s.Store(t.Context(), map[string][]byte{digest: []byte(blob)}))
	return map[string]releases.Order{"east": {Body: []byte("blob " + digest), Blobs: []string{digest}, ReportTo: reportTo}}
}

func TestAWorkerThatReturnsCatchesUp(t *testing.T) {
	each(t, hub.Config{}, func(t *testing.T, r rig) {
		a, home := newAgent(), newAgent()
		r.work("east", a)()
		r.work("home", home)
		s, want := r.begin(releases.VerbApply, "east", "home"), "catch up"
		for i := range 22 {
			leaveBehind(t, s, fmt.Sprint("c", i), order(fmt.Sprint(i)))
			if i > 2 {
				want += fmt.Sprint(" ", i)
			}
		}
		leaveBehind(t, s, "last", withBlob(t, s, "source", "home"))
		must(0, s.Hold(t.Context(), "reverted", order("reverted")))
		must(0, s.Tell(t.Context(), order("replaced")))
		must(0, s.Tell(t.Context(), order("decide")))
		s.Close()

		r.work("east", a)
		s = r.begin(releases.VerbRecover, "east")
		c := dial(t, s, "east")
		a.expect(t, "obey decide", "serve")
		if got := fmt.Sprint(s.Held("east")); got != "[reverted]" {
			t.Errorf("the holds are %s", got)
		}
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "reverted"}))
		// The catch-up is due, and waits for this connection only.
		call(t, dial(t, r.begin(releases.VerbRead, "east"), "east"), "a")
		c.Close()
		a.expect(t, "serve", "end", want+" source")
		home.expect(t, "record east: did "+want+" source")
		r.awaitOrders()
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "later", Oldest: 1}))
		r.awaitEmpty("blobs", "needs")

		for _, body := range []string{"1", "2"} {
			must(0, s.Tell(t.Context(), order(body)))
			a.expect(t, "obey "+body)
			r.awaitOrders()
		}
		if got := fmt.Sprintf("%s", r.begin(releases.VerbRead, "east").Reports("east")); got != "[did "+want+" source did obey 1 did obey 2]" {
			t.Errorf("the reports are %s", got)
		}
	})
}

func TestALevelTargetIsNotTakenBack(t *testing.T) {
	each(t, hub.Config{}, func(t *testing.T, r rig) {
		r.work("east", &agent{})()
		s := r.begin(releases.VerbApply, "east")
		leaveBehind(t, s, "c1", withBlob(t, s, "source", ""))
		leaveBehind(t, s, "empty", order(""))
		for _, change := range []string{"c2", "c2", "c3"} {
			must(0, s.Hold(t.Context(), change, order(change)))
		}
		r.awaitOrders("east pending", "east held", "east held")
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "c3", Level: east}))
		r.awaitOrders("east held")
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "c2", Behind: east}))
		r.awaitOrders()

		leaveBehind(t, s, "c4", withBlob(t, s, "source", ""))
		s.Close()
		if got := must(r.as("other", "release.read@west").client().Orders(t.Context(), "")); len(got) > 0 {
			t.Errorf("a token without the right sees %v", got)
		}
		must(r.do("DELETE /workers/east", ""))
		r.awaitEmpty("orders", "order_data", "needs", "blobs")
	})
}

func TestAnOrderIsRepeatedOrShownAsFailed(t *testing.T) {
	each(t, hub.Config{}, func(t *testing.T, r rig) {
		var frozen atomic.Bool
		frozen.Store(true)
		a := &agent{order: func(call string) error {
			if frozen.Load() {
				return releases.ErrFrozen
			} else if call == "catch up bad" {
				return errors.New("the pod crashes")
			}
			return nil
		}}
		r.work("east", a)
		s := r.begin(releases.VerbApply, "east")
		leaveBehind(t, s, "c1", order("bad"))
		one, other := dial(t, s, "east"), dial(t, s, "east")
		call(t, one, "a")
		call(t, other, "a")
		r.awaitOrders("east pending")
		frozen.Store(false)
		one.Close()
		other.Close()
		r.awaitOrders("east failed the pod crashes")
		if log := must(r.do("GET /audit", "")); !strings.Contains(log, `"release.catch-up-failed"`) || !strings.Contains(log, "the pod crashes") {
			t.Errorf("the audit log is %s", log)
		}
		leaveBehind(t, s, "c2", order("good"))
		r.awaitOrders()
		if got := fmt.Sprintf("%s", r.begin(releases.VerbRead, "east").Reports("east")); got != "[did catch up bad did catch up good]" {
			t.Errorf("the reports are %s", got)
		}
	})
}

func TestOrdersAreKeptWhileTheLedgerHasTheirRevision(t *testing.T) {
	each(t, hub.Config{}, func(t *testing.T, r rig) {
		a := newAgent()
		r.work("east", a)()
		s := r.begin(releases.VerbApply, "east")
		of := func(revision int, blob string) map[string]releases.Order {
			o := withBlob(t, s, blob, "")["east"]
			o.Revision = revision
			return map[string]releases.Order{"east": o}
		}
		levelled, ran, planned := of(1, "levelled"), of(3, "ran"), of(4, "planned")
		leaveBehind(t, s, "c1", levelled)
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "c2", Level: east}))
		leaveBehind(t, s, "c3", ran)
		must(0, s.Hold(t.Context(), "undecided", order("undecided")))
		plan := r.begin(releases.VerbPlan, "east")
		must(0, plan.Keep(t.Context(), planned))
		kept := func(s releases.Session) (found []string) {
			for _, name := range []string{"c1", "c3", "undecided", queue.Digest(planned["east"].Body)} {
				found = append(found, string(must(s.Kept(t.Context(), map[string]string{"east": name}))["east"]))
			}
			return found
		}
		want := []string{string(levelled["east"].Body), string(ran["east"].Body), "", string(planned["east"].Body)}
		if got := kept(plan); !slices.Equal(got, want) {
			t.Errorf("while one is due, the hub has %q", got)
		}
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "undecided", Oldest: 2}))
		r.work("east", a)
		a.expect(t, "catch up ran")
		r.awaitOrders()
		if got := kept(s); got[0] != "" || !slices.Equal(got[1:], want[1:]) {
			t.Errorf("once it has run, the hub has %q", got)
		}
		s.Close()
		plan.Close()

		// The session that has read an order has its blobs, though the order is gone.
		s = r.begin(releases.VerbRollback, "east")
		kept(s)
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "later", Oldest: 4}))
		if got := call(t, dial(t, s, "east"), want[1]); got != "ran" || kept(s)[1] != "" {
			t.Errorf("the worker gets %q", got)
		}
		reader := r.begin(releases.VerbRead, "east")
		_, err := reader.Kept(t.Context(), map[string]string{"east": "c3"})
		fails(t, err, false, "begun to read")
		fails(t, reader.Keep(t.Context(), planned), false, "begun to read")
	})
}

func TestOrdersOutlastANewKeyButNotARestore(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		t.Parallel()
		const newKey = "ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA="
		r, h := start(t, hub.Config{DB: location})
		a := newAgent()
		r.work("east", a)()
		s := r.begin(releases.VerbApply, "east")
		leaveBehind(t, s, "c1", withBlob(t, s, "source", ""))
		s.Close()
		h.Stop()
		backup, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "hub.db")
		must(hub.Backup(t.Context(), location, backup))

		must(hub.Rekey(t.Context(), hub.Config{DB: location, Key: newKey + "," + hubKey}, nil))
		r, _ = start(t, hub.Config{DB: location, Key: newKey})
		r.work("east", a)
		a.expect(t, "catch up source")

		must(hub.Restore(t.Context(), restored, backup, hub.RestoreOptions{KeepAccess: true}))
		r, _ = start(t, hub.Config{DB: restored})
		r.awaitOrders("east failed the hub was restored from a backup that was taken while this waited; apply again when the worker is online")
		r.awaitEmpty("order_data", "blobs", "needs")
	})
}
