package queue_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	queuehub "github.com/lockstep-fleet/lockstep/internal/releases/queue/hub"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

func random(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func TestFramesAndBlobsArriveWholeAndAreThenDeleted(t *testing.T) {
	each(t, hub.Config{}, func(t *testing.T, r rig) {
		a := newAgent()
		r.work("east", a)
		s := r.begin(releases.VerbApply, "east")
		c := dial(t, s, "east")
		for _, size := range []int{0, 1, queue.MaxPart, queue.MaxPart + 1, releases.MaxFrame} {
			if frame := random(size); call(t, c, frame) != frame {
				t.Errorf("a frame of %d bytes has changed", size)
			}
		}
		fails(t, c.Send(make([]byte, releases.MaxFrame+1)), false, "16 MiB")

		blobs := map[string][]byte{}
		for _, size := range []int{0, 10, 5 << 20} {
			blob := []byte(random(size))
			blobs[queue.Digest(blob)] = blob
		}
		must(0, s.Store(t.Context(), blobs))
		for digest, blob := range blobs {
			if call(t, c, "blob "+digest) != string(blob) {
				t.Errorf("a blob of %d bytes has changed", len(blob))
			}
			// The hub has it, so this is not sent.
			must(0, s.Store(t.Context(), map[string][]byte{digest: []byte("other")}))
		}
		fails(t, s.Store(t.Context(), map[string][]byte{queue.Digest([]byte("a")): []byte("b")}), false, "SHA-256")
		fails(t, s.Store(t.Context(), map[string][]byte{"a": make([]byte, queue.MaxBlob+1)}), false, "32 MiB")

		must(0, c.Send([]byte("bye")))
		if got := must(receive(t, c)); got != "bye" {
			t.Errorf("before its end, the connection gave %q", got)
		}
		fails(t, second(receive(t, c)), true, "closed")
		fails(t, c.Send(nil), true, "closed")
		must(0, dial(t, s, "east").Send([]byte("last")))
		s.Close()
		a.expect(t, "serve", "serve", "last", "end")
		fails(t, second(s.Dial(t.Context(), "east", 1)), true, "closed")
		r.awaitEmpty("frames", "connections", "sessions", "blobs", "needs")
	})
}

// converse sends numbered frames on several connections, and wants each back once and in order.
func converse(t *testing.T, s releases.Session, target string, goOn func(sent int) bool) {
	var all sync.WaitGroup
	for range 4 {
		c := dial(t, s, target)
		all.Go(func() {
			for sent := 0; goOn(sent); sent += 3 {
				for i := range 3 {
					if err := c.Send(fmt.Append(nil, sent+i)); err != nil {
						t.Error(err)
					}
				}
				for i := range 3 {
					if got, err := receive(t, c); got != fmt.Sprint(sent+i) {
						t.Errorf("frame %d is %q, %v", sent+i, got, err)
						return
					}
				}
			}
		})
	}
	all.Wait()
}

// cutWriter breaks a stream in the middle of a write.
type cutWriter struct {
	http.ResponseWriter
	room int
}

func (w *cutWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data[:min(len(data), w.room)])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	if w.room -= n; w.room == 0 {
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// lossy loses the first reply of each route and every third after that, and cuts every stream short.
func (r rig) lossy() rig {
	var counts sync.Map
	return r.through(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		count, _ := counts.LoadOrStore(request.Method+request.URL.Path, new(atomic.Int64))
		switch {
		case !strings.Contains(request.URL.Path, "/releases/"):
		case request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/frames"):
			w = &cutWriter{w, 700}
		case request.Method == http.MethodPost && count.(*atomic.Int64).Add(1)%3 == 1:
			pass.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler)
		}
		pass.ServeHTTP(w, request)
	})
}

func TestLostRepliesRepeatNothing(t *testing.T) {
	each(t, hub.Config{}, func(t *testing.T, r rig) {
		a, lossy := newAgent(), r.lossy()
		lossy.work("east", a)
		s := lossy.begin(releases.VerbApply, "east")
		must(0, s.Hold(t.Context(), "c1", map[string]releases.Order{"east": {Body: []byte("1")}}))
		must(0, s.Resolve(t.Context(), releases.Resolution{Change: "c1", Behind: east}))
		converse(t, s, "east", func(sent int) bool { return sent < 15 })
		a.expect(t, "catch up 1", "serve", "serve", "serve", "serve")
		log := must(r.do("GET /audit", ""))
		if strings.Count(log, `"release.apply"`) != 1 || strings.Count(log, `"release.catch-up"`) != 1 {
			t.Errorf("the audit log is %s", log)
		}
	})
}

func TestTwoHubsShareTheQueue(t *testing.T) {
	t.Parallel()
	one, _ := start(t, hub.Config{DB: storetest.Postgres(t)})
	other, _ := start(t, hub.Config{DB: one.db})
	a := newAgent()
	other.work("east", a)
	s := one.begin(releases.VerbApply, "east")
	must(0, s.Tell(t.Context(), map[string]releases.Order{"east": {Body: []byte("1")}}))
	a.expect(t, "obey 1")
	// Notifications are lost while a hub connects again.
	db := one.open()
	converse(t, s, "east", func(sent int) bool {
		if sent == 15 {
			_, _ = db.Write.ExecContext(t.Context(),
				`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'`)
		}
		return sent < 45
	})
}

const hubVariable = "QUEUE_TEST_HUB"

// TestMain is a hub, if it is told where to listen and what to open.
func TestMain(m *testing.M) {
	listen, db, told := strings.Cut(os.Getenv(hubVariable), " ")
	if !told {
		os.Exit(m.Run())
	}
	fmt.Println(must(hub.Start(context.Background(), hub.Config{Listen: listen, DB: db, Key: hubKey, AdminToken: admin})).URL)
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func startProcess(t testing.TB, listen, db string) (_ rig, kill func() *os.ProcessState) {
	process := exec.Command(os.Args[0])
	process.Env, process.Stderr = append(os.Environ(), hubVariable+"="+listen+" "+db), os.Stderr
	must(process.StdinPipe())
	out := must(process.StdoutPipe())
	must(0, process.Start())
	kill = sync.OnceValue(func() *os.ProcessState {
		_ = process.Process.Kill()
		_ = process.Wait()
		return process.ProcessState
	})
	t.Cleanup(func() { kill() })
	return rig{t, strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n'))), admin, db}, kill
}

func TestAKilledHubLosesNothing(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		t.Parallel()
		r, kill := startProcess(t, "127.0.0.1:0", location)
		stop := workertest.Start(t, r.connector("east", &agent{}, "east"))
		defer stop()
		r.awaitOnline("east", true)
		s := r.begin(releases.VerbApply, "east")
		defer s.Close()
		var rounds atomic.Int64
		var enough atomic.Bool
		var talking sync.WaitGroup
		defer talking.Wait()
		defer enough.Store(true)
		talking.Go(func() { converse(t, s, "east", func(int) bool { return rounds.Add(1) > 0 && !enough.Load() }) })
		for kills := 0; ; kills++ {
			goal := rounds.Load() + 20
			workertest.Until(t, func() bool { return rounds.Load() > goal })
			if kills == 3 {
				break
			}
			kill()
			_, kill = startProcess(t, strings.TrimPrefix(r.url, "http://"), location)
		}
	})
}

func TestAFailoverEndsTheConnectionsWhoseFramesItMayHaveLost(t *testing.T) {
	t.Parallel()
	p := storetest.NewPair(t)
	r, _ := start(t, hub.Config{DB: p.Database("hub", p.Primary, p.Standby)})
	a := newAgent()
	r.work("east", a)
	s := r.begin(releases.VerbApply, "east")
	must(0, s.Hold(t.Context(), "c1", withBlob(t, s, "source", "")))
	c := dial(t, s, "east")
	call(t, c, "kept")
	p.Lag()
	call(t, c, "lost")
	p.Must(p.Primary.Crash())
	p.Must(p.Standby.Promote())

	fails(t, second(receive(t, c)), true, "")
	workertest.Until(t, func() bool {
		s, err := r.client().Begin(t.Context(), releases.Intent{Verb: releases.VerbRecover, Subject: subject, Targets: east})
		if err != nil {
			return false
		}
		defer s.Close()
		return s.Resolve(t.Context(), releases.Resolution{Change: "c1", Behind: east}) == nil
	})
	a.expect(t, "serve", "end", "catch up source")
	if got := call(t, dial(t, r.begin(releases.VerbApply, "east"), "east"), "again"); got != "again" {
		t.Errorf("a new connection gives %q", got)
	}
}

func TestAConnectionEndsWithEitherSide(t *testing.T) {
	each(t, hub.Config{Queue: queuehub.Options{SessionTTL: 4 * time.Second}}, func(t *testing.T, r rig) {
		a := newAgent()
		stop := r.work("east", a)
		var cut atomic.Bool
		client := r.through(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
			if cut.Load() {
				panic(http.ErrAbortHandler)
			}
			pass.ServeHTTP(w, request)
		}).client()
		client.Patience = 2 * time.Second
		s := must(client.Begin(t.Context(), releases.Intent{Verb: releases.VerbApply, Targets: []string{"east"}}))
		defer s.Close()
		c := dial(t, s, "east")
		call(t, c, "a")
		stop()
		a.expect(t, "serve", "end")
		fails(t, second(receive(t, c)), true, "worker east has stopped")
		fails(t, second(s.Dial(t.Context(), "east", 1)), true, "worker east of target east is offline")

		r.work("east", a)
		c = dial(t, s, "east")
		call(t, c, "a")
		cut.Store(true)
		a.expect(t, "serve", "end")
		fails(t, second(receive(t, c)), true, "the hub has not answered")
		r.awaitEmpty("sessions", "connections", "frames")
	})
}

func TestRightsAndRefusals(t *testing.T) {
	t.Parallel()
	r, _ := start(t, hub.Config{})
	r.as("east", "worker.connect@east").work("east", &agent{})
	r.work("gated", &agent{})
	r.work("old", nil)()
	workertest.Start(t, &worker.Connector{Name: "env", Hub: workertest.Hub(r.url, admin), Log: quiet,
		Bridges: []worker.BridgeWorker{&workertest.Bridge{Target: "env"}}})
	r.awaitOnline("env", true)
	must(r.do("PATCH /workers/east", `{"labels": {"tier": "edge", "zone": "a"}}`))
	must(r.do("PATCH /targets", `{"name": "east", "labels": {"zone": "b"}}`))
	must(r.do("PATCH /targets", `{"name": "gated", "spaces": ["shop"]}`))
	user, reader := r.as("user", "target.use@*"), r.as("reader", "release.read@east", "release.read@arn:aws:eks:*")
	approver, applier := r.as("approver", "release.approve@east"), r.as("applier", "release.apply@*", "target.use@east")

	if got := fmt.Sprint(must(approver.client().Targets(t.Context())), must(user.client().Targets(t.Context()))); got !=
		"[{east east map[tier:edge zone:b] true true true 1}] []" {
		t.Errorf("the targets are %s", got)
	}
	for _, c := range []struct {
		rig
		verb            releases.Verb
		target, refusal string
	}{
		{user, releases.VerbRead, "east", "user does not have the right release.read on target east"},
		{reader, releases.VerbRead, "absent", "release.read on target absent"},
		{reader, releases.VerbApprove, "east", "release.approve on target east"},
		{applier, releases.VerbApprove, "east", "release.approve on target east"},
		{approver, releases.VerbPlan, "east", "release.apply on target east"},
		{applier, releases.VerbPause, "gated", "target.use on target gated"},
		{r, releases.VerbPlan, "gated", "takes only units of the spaces shop"},
		{r, releases.VerbRead, "absent", `there is no target "absent"`},
		{r, releases.VerbRead, "env", "no Kubernetes cluster"},
		{r, releases.VerbRead, "old", "worker old of target old is too old"},
	} {
		fails(t, second(c.begin(c.verb, c.target).Dial(t.Context(), c.target, 1)), false, c.refusal)
	}
	fails(t, second(r.begin(releases.VerbRead, "east").Dial(t.Context(), "east", 2)), false, "upgrade it")
	fails(t, second(r.begin(releases.VerbRead, "east").Dial(t.Context(), "gated", 1)), false, "not among")
	fails(t, second(r.client().Begin(t.Context(), releases.Intent{Verb: "melt"})), false, "does not know")
	call(t, dial(t, applier.begin(releases.VerbRead, "gated"), "gated"), "a")
	if got := call(t, dial(t, approver.begin(releases.VerbApprove, "east", "gated"), "east"), "who"); got !=
		"{approve stack shop/web [east] }approver true" {
		t.Errorf("the agent was given %s", got)
	}

	orders := map[string]releases.Order{"east": {Body: []byte("1")}}
	fails(t, r.begin(releases.VerbPlan, "east").Tell(t.Context(), orders), false, "begun to plan")
	fails(t, r.begin(releases.VerbPause, "east").Hold(t.Context(), "c", orders), false, "begun to pause")
	fails(t, r.begin(releases.VerbPause, "east").Resolve(t.Context(), releases.Resolution{Change: "c"}), false, "begun to pause")
	fails(t, reader.begin(releases.VerbRead, "east").Store(t.Context(), map[string][]byte{queue.Digest(nil): nil}), false, "begun to read")
	fails(t, applier.begin(releases.VerbApply, "east", "old").Tell(t.Context(),
		map[string]releases.Order{"east": {Body: []byte("1"), ReportTo: "old"}}), false, "cannot report to")

	const id = "0123456789abcdef"
	must(reader.do("POST /releases/sessions", `{"id": "`+id+`", "intent": {"verb": "read", "targets": ["east"]}}`))
	fails(t, second(approver.do("POST /releases/sessions/"+id+"/renew", "")), false, "ended")
	must(reader.do("POST /releases/sessions/"+id+"/renew", ""))
	fails(t, second(reader.do("POST /releases/sessions/"+id+"/frames?batch=1", "no message")), false, "not a batch")

	c := dial(t, applier.begin(releases.VerbApply, "east"), "east")
	call(t, c, "a")
	must(r.do("DELETE /tokens/applier", ""))
	fails(t, second(receive(t, c)), true, "revoked")
	if log := must(r.do("GET /audit", "")); strings.Contains(log, `"action":"release.read"`) ||
		!strings.Contains(log, `"actor":"approver","action":"release.approve","subject":"stack shop/web","detail":"on east"`) {
		t.Errorf("the audit log is %s", log)
	}
}

func TestAWorkerGetsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	r, _ := start(t, hub.Config{})
	r.work("east", &agent{})()
	r.work("west", &agent{})
	s, blob := r.begin(releases.VerbApply, "east"), []byte("private")
	must(0, s.Store(t.Context(), map[string][]byte{queue.Digest(blob): blob}))
	must(0, s.Tell(t.Context(), map[string]releases.Order{"east": {Body: blob, Blobs: []string{queue.Digest(blob)}}}))
	west := dial(t, r.begin(releases.VerbApply, "west"), "west")
	if got := call(t, west, "blob "+queue.Digest(blob)); !strings.Contains(got, "no operation") {
		t.Errorf("another worker fetched %q", got)
	}
	const topic = `{"target": "east", "subject": "` + subject + `"}`
	if got := must(r.do("POST /workers/west/releases/claim?token=1", topic)); strings.Contains(got, "orders") {
		t.Errorf("another worker claimed %s", got)
	}
	for _, route := range []string{"POST /workers/east/releases/claim?token=1", "GET /workers/west/releases/frames?token=2"} {
		fails(t, second(r.do(route, topic)), false, "present tenure")
	}
	fails(t, second(r.do("POST /workers/west/releases/frames?token=2&batch=99", "")), false, "present tenure")
	for _, file := range must(filepath.Glob(r.db + "*")) {
		// Another process must read it, since closing a file drops this one's locks on it.
		if exec.Command("grep", "-q", "private", file).Run() == nil {
			t.Errorf("%s has a blob or an order in the clear", file)
		}
	}
}

func TestLimits(t *testing.T) {
	each(t, hub.Config{Queue: queuehub.Options{MaxSessions: 1, MaxBytes: 1000}}, func(t *testing.T, r rig) {
		r.work("east", &agent{})
		s, large := r.begin(releases.VerbApply, "east"), make([]byte, 1001)
		fails(t, second(r.client().Begin(t.Context(), releases.Intent{Verb: releases.VerbRead, Targets: []string{"east"}})), false, "limit")
		fails(t, s.Store(t.Context(), map[string][]byte{queue.Digest(large): large}), false, "full")
		fails(t, s.Hold(t.Context(), "c", map[string]releases.Order{"east": {Body: large}}), false, "full")
		fails(t, s.Hold(t.Context(), "c", map[string]releases.Order{"east": {Body: large[:1], Blobs: []string{queue.Digest(large)}}}),
			false, "has not stored")
		// What is only kept makes way, and what is held does not.
		kept := map[string]releases.Order{"east": {Body: large[:600]}}
		must(0, s.Keep(t.Context(), kept))
		must(0, s.Hold(t.Context(), "c", kept))
		if got := must(s.Kept(t.Context(), map[string]string{"east": queue.Digest(large[:600])})); len(got) > 0 {
			t.Error("the hub keeps more than its limit")
		}
		fails(t, s.Keep(t.Context(), kept), false, "full")
		c := dial(t, s, "east")
		must(0, c.Send(large))
		fails(t, second(receive(t, c)), true, "full")
		call(t, dial(t, s, "east"), "small")
	})
}

func TestAHubThatHasJustFailedIsNotWaitedForAgain(t *testing.T) {
	t.Parallel()
	r, _ := start(t, hub.Config{})
	var requests atomic.Int64
	client := r.through(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		requests.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}).client()
	client.Patience = 600 * time.Millisecond
	_, err := client.Targets(t.Context())
	fails(t, err, true, "")
	first := requests.Swap(0)
	_, err = client.Begin(t.Context(), releases.Intent{Verb: releases.VerbRead, Targets: east})
	fails(t, err, true, "")
	if second := requests.Load(); second != 1 {
		t.Errorf("it asked %d times, and then %d", first, second)
	}
}

func TestAWorkerWaitsForItsHubsUpgrade(t *testing.T) {
	t.Parallel()
	r, h := start(t, hub.Config{})
	var upgraded atomic.Bool
	old := r.through(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if !upgraded.Load() && strings.HasSuffix(request.URL.Path, "/announce") {
			request.URL.RawQuery = ""
		}
		pass.ServeHTTP(w, request)
	})
	defer workertest.Start(t, old.connector("east", &agent{}, "east"))()
	r.awaitOnline("east", true)
	takes := func() bool { return must(r.client().Targets(t.Context()))[0].TakesReleases }
	if takes() {
		t.Fatal("the hub has heard of releases")
	}
	upgraded.Store(true)
	h.Stop()
	start(t, h.Config)
	workertest.Until(t, takes)
	call(t, dial(t, r.begin(releases.VerbRead, "east"), "east"), "a")
}
