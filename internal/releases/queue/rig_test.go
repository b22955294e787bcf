package queue_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

const (
	hubKey  = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	subject = "stack shop/web"
	admin   = hubtest.AdminToken
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a way to a hub, with a token.
type rig struct {
	t          testing.TB
	url, token string
	db         string
}

func start(t testing.TB, c hub.Config) (rig, *hubtest.Hub) {
	c.Key = cmp.Or(c.Key, hubKey)
	h := hubtest.Start(t, c)
	return rig{t, h.URL, admin, h.Config.DB}, h
}

// each runs a test on a hub with each kind of database.
func each(t *testing.T, c hub.Config, test func(*testing.T, rig)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		t.Parallel()
		c := c
		c.DB = location
		r, _ := start(t, c)
		test(t, r)
	})
}

func (r rig) hub() *hubclient.Client {
	config := workertest.Hub(r.url, r.token)
	return must(hubclient.New(config.Hubs, config.Token, nil))
}

func (r rig) client() *queue.Client { return queue.NewClient(r.hub()) }

// do sends a request such as "GET /workers".
func (r rig) do(route, body string) (string, error) {
	method, path, _ := strings.Cut(route, " ")
	var reply json.RawMessage
	err := r.hub().Do(r.t.Context(), method, "/v1alpha1"+path, hubclient.Bytes(body), &reply)
	return string(reply), err
}

// as makes a token with rights such as "release.read@east".
func (r rig) as(name string, rights ...string) rig {
	for i, right := range rights {
		verb, scope, _ := strings.Cut(right, "@")
		rights[i] = fmt.Sprintf(`{"scope": %q, "verbs": [%q]}`, scope, verb)
	}
	var made struct{ Token string }
	must(0, json.Unmarshal([]byte(must(r.do("POST /tokens", `{"name": "`+name+`", "rights": [`+strings.Join(rights, ",")+`]}`))), &made))
	r.token = made.Token
	return r
}

// through puts a proxy before the hub. serve calls pass to let a request through.
func (r rig) through(serve func(w http.ResponseWriter, request *http.Request, pass http.Handler)) rig {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(r.url)))
	proxy.ErrorLog = slog.NewLogLogger(quiet.Handler(), slog.LevelError)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { serve(w, request, proxy) }))
	r.t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r rig) begin(verb releases.Verb, targets ...string) releases.Session {
	s := must(r.client().Begin(r.t.Context(), releases.Intent{Verb: verb, Subject: subject, Targets: targets}))
	r.t.Cleanup(s.Close)
	return s
}

func (r rig) connector(name string, a releases.Agent, targets ...string) *worker.Connector {
	w := &queue.Worker{Hub: r.hub(), Name: name, Agents: map[string]releases.Agent{}, Log: quiet}
	for _, target := range targets {
		w.Agents[target] = a
	}
	c := &worker.Connector{Name: name, Hub: workertest.Hub(r.url, r.token), TTL: time.Minute, Log: quiet,
		Bridges: []worker.BridgeWorker{&clusters{targets: targets}}}
	if a != nil {
		c.ServeReleases, c.ReleaseProtocol = w.Run, 1
	}
	return c
}

// work starts a worker with one target of its own name. Without an agent, it is one that knows no releases.
func (r rig) work(name string, a releases.Agent) (stop func()) {
	stopWorker := workertest.Start(r.t, r.connector(name, a, name))
	r.awaitOnline(name, true)
	return func() {
		stopWorker()
		r.awaitOnline(name, false)
	}
}

func (r rig) awaitOnline(name string, online bool) {
	r.token = admin
	client := r.client()
	workertest.Until(r.t, func() bool {
		for _, target := range must(client.Targets(r.t.Context())) {
			if target.Name == name {
				return target.Online == online
			}
		}
		return false
	})
}

// awaitOrders takes lines of target, status and error.
func (r rig) awaitOrders(want ...string) {
	r.t.Helper()
	var got []string
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the orders are %q, want %q", got, want)
		}
	}()
	client := r.client()
	workertest.Until(r.t, func() bool {
		got = nil
		for _, o := range must(client.Orders(r.t.Context(), subject)) {
			got = append(got, strings.TrimSpace(fmt.Sprint(o.Target, " ", o.Status, " ", o.Error)))
		}
		return fmt.Sprint(got) == fmt.Sprint(want)
	})
}

func (r rig) open() *store.DB {
	db := must(store.Open(r.t.Context(), r.db, store.Options{Existing: true}))
	r.t.Cleanup(func() { _ = db.Close() })
	return db
}

func (r rig) awaitEmpty(tables ...string) {
	r.t.Helper()
	db := r.open()
	for _, table := range tables {
		workertest.Until(r.t, func() bool {
			return must(store.Column[int](r.t.Context(), db.Read, `SELECT count(*) FROM release_`+table))[0] == 0
		})
	}
}

// clusters is a bridge that only names its targets.
type clusters struct {
	workertest.Bridge
	targets []string
}

func (c *clusters) Info(worker.InfoOptions) worker.BridgeWorkerInfo {
	kind := &worker.ConfigType{ProviderType: worker.ProviderKubernetes, ToolchainType: worker.ToolchainKubernetesYAML}
	for _, name := range c.targets {
		kind.AvailableTargets = append(kind.AvailableTargets, worker.Target{Name: name})
	}
	return worker.BridgeWorkerInfo{SupportedConfigTypes: []*worker.ConfigType{kind}}
}

// agent echoes frames, but for "who" and "blob DIGEST". With calls, it says there what else it does.
type agent struct {
	calls chan string
	// order, if set, decides how an order ends.
	order func(call string) error
}

func newAgent() *agent { return &agent{calls: make(chan string, 1000)} }

func (a *agent) say(call string) {
	if a.calls != nil {
		a.calls <- call
	}
}

func (a *agent) expect(t *testing.T, calls ...string) {
	t.Helper()
	for _, want := range calls {
		select {
		case got := <-a.calls:
			if got != want {
				t.Fatalf("the agent did %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("the agent did not %q", want)
		}
	}
}

func (a *agent) Serve(ctx context.Context, conn releases.Conn, intent releases.Intent, caller releases.Caller, blobs releases.Blobs) {
	a.say("serve")
	for {
		frame, err := conn.Receive(ctx)
		if err != nil {
			<-ctx.Done()
			a.say("end")
			return
		}
		if digest, ok := strings.CutPrefix(string(frame[:min(len(frame), 100)]), "blob "); ok {
			if frame, err = blobs(ctx, digest); err != nil {
				frame = []byte(err.Error())
			}
		} else if string(frame) == "who" {
			frame = fmt.Append(nil, intent, caller.Name, " ", caller.MayApprove)
		} else if string(frame) == "last" {
			a.say("last")
		} else if string(frame) == "bye" {
			_ = conn.Send(frame)
			return
		}
		_ = conn.Send(frame)
	}
}

func (a *agent) carryOut(call string) (_ json.RawMessage, err error) {
	a.say(call)
	if a.order != nil {
		err = a.order(call)
	}
	return json.RawMessage("did " + call), err
}

func (a *agent) Obey(_ context.Context, _ string, order json.RawMessage, _ releases.Caller) (json.RawMessage, error) {
	return a.carryOut("obey " + string(order))
}

func (a *agent) CatchUp(ctx context.Context, _ string, orders []json.RawMessage, _ releases.Caller, blobs releases.Blobs) (
	json.RawMessage, error,
) {
	call := "catch up"
	for _, order := range orders {
		if digest, ok := strings.CutPrefix(string(order), "blob "); ok {
			var err error
			if order, err = blobs(ctx, digest); err != nil {
				return nil, err
			}
		}
		call += " " + string(order)
	}
	return a.carryOut(call)
}

func (a *agent) Record(_ context.Context, _ string, reports []releases.TargetReport) error {
	for _, r := range reports {
		a.say(fmt.Sprintf("record %s: %s", r.Target, r.Report))
	}
	return nil
}

func dial(t testing.TB, s releases.Session, target string) releases.Conn {
	return must(s.Dial(t.Context(), target, 1))
}

func receive(t testing.TB, c releases.Conn) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	frame, err := c.Receive(ctx)
	return string(frame), err
}

func call(t testing.TB, c releases.Conn, frame string) string {
	must(0, c.Send([]byte(frame)))
	return must(receive(t, c))
}

func fails(t *testing.T, err error, unavailable bool, text string) {
	t.Helper()
	if err == nil || errors.Is(err, releases.ErrUnavailable) != unavailable || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q, and unavailable: %t", err, text, unavailable)
	}
}

func second[T any](_ T, err error) error { return err }
