package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

type (
	link    = workertest.Link
	payload = workertest.Payload
	object  = map[string]any
)

// rig is a hub with the unit prod/app.
type rig struct {
	*testing.T
	url    string
	client *hubclient.Client
	// ttl is that of the next worker.
	ttl time.Duration
}

func eachHub(t *testing.T, test func(rig)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, location string) {
		r := rig{T: t, ttl: time.Minute, url: hubtest.Start(t, hub.Config{DB: location}).URL}
		r.client, _ = hubclient.New([]string{r.url}, workertest.Hub("", hubtest.AdminToken).Token, nil)
		r.do("POST /spaces", object{"name": "prod"}, nil)
		r.do("POST /spaces/prod/units", object{"name": "app", "format": "env", "data": "A=1\n"}, nil)
		test(r)
	})
}

func (r rig) try(route string, in, out any) error {
	method, path, _ := strings.Cut(route, " ")
	return r.client.Do(r.Context(), method, "/v1alpha1"+path, in, out)
}

func (r rig) do(route string, in, out any) {
	r.Helper()
	if err := r.try(route, in, out); err != nil {
		r.Fatalf("%s: %v", route, err)
	}
}

// serve starts the worker "edge", and gives the unit its target.
func (r rig) serve(hub string, bridge worker.BridgeWorker, functions ...worker.Function) {
	workertest.Start(r,
		&worker.Connector{Name: "edge", Hub: workertest.Hub(hub, hubtest.AdminToken), TTL: r.ttl,
			Log: slog.New(slog.NewTextHandler(r.Output(), nil)), Bridges: []worker.BridgeWorker{bridge}, Functions: worker.Functions(functions)})
	said := ""
	workertest.Until(r, func() bool {
		err := r.try("PATCH /spaces/prod/units/app", object{"target": "edge"}, nil)
		if err != nil && err.Error() != said {
			said = err.Error()
			r.Log(said)
		}
		return err == nil
	})
}

func bridge(do func(worker.ActionType, link, payload) error) *workertest.Bridge {
	return &workertest.Bridge{Target: "edge", Do: do}
}

func (r rig) queue(action string) string {
	var list catalog.Items[catalog.Operation]
	r.do("POST /operations", object{"units": []string{"prod/app"}, "action": action, "timeoutSeconds": 7}, &list)
	return list.Items[0].ID
}

// ends checks an operation's status, results and message.
func (r rig) ends(id, want string) {
	r.Helper()
	var o catalog.Operation
	workertest.Until(r, func() bool {
		r.do("GET /operations/"+id, nil, &o)
		return o.Status.Final()
	})
	if got := fmt.Sprint(o.Status, " ", o.Results, " ", o.Message); !strings.HasPrefix(got, want) {
		r.Errorf("the operation ended as %q, want %q", got, want)
	}
}

type watched struct{ *workertest.Bridge }

func (w watched) WatchForApply(c link, p payload) error   { return w.Do("Watch", c, p) }
func (w watched) WatchForDestroy(c link, p payload) error { return w.Do("Watch", c, p) }

func TestABridgeGetsEachKindOfDataAndIsWatched(t *testing.T) {
	eachHub(t, func(r rig) {
		calls := make(chan string, 20)
		r.serve(r.url, watched{bridge(func(action worker.ActionType, c link, p payload) error {
			calls <- fmt.Sprintf("%s %q %s %s %s %s", action, p.Data, p.LiveData, p.LiveState, p.TargetParams, p.ExtraParams)
			if action == "Watch" && p.LiveRevisionNum > 0 {
				return errors.New("it lingers")
			} else if action != worker.ActionApply {
				return nil
			}
			return c.SendStatus(&worker.ActionResult{LiveData: []byte("A=live"), LiveState: []byte("state"),
				ActionResultBaseMeta: worker.ActionResultBaseMeta{Status: worker.ActionStatusProgressing}})
		})})
		r.do("PATCH /targets", object{"name": "edge", "params": object{"zone": "b"}}, nil)
		first, second := r.queue("Apply"), r.queue("Destroy")
		r.ends(first, "Completed [ApplySynced ApplyCompleted]")
		r.ends(second, "Failed [DestroyWaitFailed] it lingers")
		r.do("DELETE /spaces/prod/units/app?orphan=true", nil, nil)
		for _, want := range []string{`Apply "A=1\n"   {"zone":"b"} {"TimeoutSeconds":7}`, "Watch",
			`Destroy "A=1\n" A=live state {"zone":"b"} {"TimeoutSeconds":7}`, "Watch", "Finalize"} {
			if got := <-calls; !strings.HasPrefix(got, want) {
				r.Errorf("the bridge got %s, want %s", got, want)
			}
		}
	})
}

func TestAWatchFollowsOnlyAChangeThatWasAccepted(t *testing.T) {
	eachHub(t, func(r rig) {
		var applies, watches atomic.Int32
		r.serve(r.url, watched{bridge(func(action worker.ActionType, _ link, _ payload) error {
			if action == "Watch" {
				watches.Add(1)
				return errors.New("it is not ready")
			}
			if applies.Add(1) == 1 {
				return errors.New("it is refused")
			}
			return nil
		})})
		r.ends(r.queue("Apply"), "Failed [ApplyFailed] it is refused")
		r.ends(r.queue("Apply"), "Failed [ApplySynced ApplyWaitFailed] it is not ready")
		if watches.Load() != 1 {
			r.Errorf("there were %d watches, want 1", watches.Load())
		}
	})
}

func TestAPanicOrACancelEndsOneOperation(t *testing.T) {
	eachHub(t, func(r rig) {
		started := make(chan bool)
		var calls atomic.Int32
		r.serve(r.url, bridge(func(_ worker.ActionType, c link, _ payload) error {
			switch calls.Add(1) {
			case 1:
				panic("oops")
			case 2:
				started <- true
				<-c.Context().Done()
				return context.Cause(c.Context())
			}
			return nil
		}), worker.Function{FunctionSignature: worker.FunctionSignature{FunctionName: "crash"},
			Toolchains: []worker.ToolchainType{worker.ToolchainEnv}, Run: func(context.Context, *worker.Call) error { panic("oops") }})
		r.ends(r.queue("Apply"), "Failed [ApplyFailed]")
		slow := r.queue("Apply")
		<-started
		r.do("POST /operations/"+slow+"/cancel", nil, nil)
		r.ends(slow, "Canceled")
		err := r.try("POST /functions/run", object{"space": "prod", "onWorker": true, "functions": []object{{"FunctionName": "crash"}}}, nil)
		if err == nil || !strings.Contains(err.Error(), "it panicked: oops") {
			r.Errorf("the function gave %v", err)
		}
		r.ends(r.queue("Apply"), "Completed")
	})
}

func TestAWorkerThatIsCutOffLosesItsOperation(t *testing.T) {
	eachHub(t, func(r rig) {
		var cut atomic.Bool
		to, _ := url.Parse(r.url)
		proxy := httputil.NewSingleHostReverseProxy(to)
		proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
		cable := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if cut.Load() {
				panic(http.ErrAbortHandler)
			}
			proxy.ServeHTTP(w, request)
		}))
		r.Cleanup(cable.Close)
		held := make(chan payload, 1)
		r.ttl = 3 * time.Second
		r.serve(cable.URL, bridge(func(_ worker.ActionType, c link, p payload) error {
			cut.Store(true)
			held <- p
			<-c.Context().Done()
			return errors.New("too late")
		}))
		id := r.queue("Apply")
		p := <-held
		var first catalog.Operation
		r.do("GET /operations/"+id, nil, &first)

		r.ttl = time.Minute
		taken, finish := make(chan bool), make(chan bool)
		r.serve(r.url, bridge(func(worker.ActionType, link, payload) error {
			taken <- true
			<-finish
			return nil
		}))
		<-taken
		stale := worker.ActionResult{QueuedOperationID: p.QueuedOperationID,
			ActionResultBaseMeta: worker.ActionResultBaseMeta{Action: worker.ActionApply, Status: worker.ActionStatusFailed}}
		err := r.try(fmt.Sprint("POST /workers/edge/results?token=", first.Token), stale, nil)
		if refusal, ok := errors.AsType[*hubclient.Error](err); !ok || refusal.Status != http.StatusConflict ||
			!strings.Contains(err.Error(), fmt.Sprint("fencing token ", first.Token)) || first.Token == 0 {
			r.Errorf("a stale result gave %v", err)
		}
		close(finish)
		r.ends(id, "Completed")
	})
}

type deadline struct{ ctx context.Context }

func (d deadline) Context() context.Context { return d.ctx }

func TestAFunctionThatHangsIsLeftBehind(t *testing.T) {
	ctx, expire := context.WithCancelCause(t.Context())
	hang := worker.Function{FunctionSignature: worker.FunctionSignature{FunctionName: "hang"}, Toolchains: []worker.ToolchainType{""},
		Run: func(context.Context, *worker.Call) error {
			expire(errors.New("out of time"))
			<-t.Context().Done()
			return nil
		}}
	response, err := worker.Functions{hang}.Invoke(deadline{ctx},
		worker.FunctionInvocationRequest{FunctionInvocations: []worker.FunctionInvocation{{FunctionName: "hang"}}})
	if err != nil || response.Success || response.ErrorMessages[0] != "hang: out of time" {
		t.Errorf("got %+v, %v", response, err)
	}
}
