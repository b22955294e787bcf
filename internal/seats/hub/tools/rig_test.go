package tools_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/audit"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge/clients"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
	"github.com/lockstep-fleet/lockstep/lease"
)

const org, cluster = "ops", "east"

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func text(value any) string { return string(must(json.Marshal(value))) }

// rig is a real hub, a client of it, and the manifest that sync sends.
type rig struct {
	platform.Client
	t           *testing.T
	hub         *hubtest.Hub
	connections []seats.Connection
	secrets     map[string]string
}

func start(t *testing.T, location string) *rig {
	r := &rig{t: t, hub: hubtest.Start(t, hub.Config{DB: location, Key: strings.Repeat("A", 43) + "=", Forges: clients.Connect})}
	r.Client = r.as(hubtest.AdminToken)
	return r
}

func each(t *testing.T, test func(*testing.T, *rig)) {
	storetest.Each(t, func(t *testing.T, location string) { test(t, start(t, location)) })
}

func (r *rig) as(token string) platform.Client {
	return platform.Client{Hub: must(hubclient.New([]string{r.hub.URL}, login.Fixed(token), nil))}
}

func (r *rig) do(route string, body any) (reply object) {
	method, path, _ := strings.Cut(route, " ")
	must(0, r.Hub.Do(r.t.Context(), method, "/v1alpha1"+path, body, &reply))
	return reply
}

// role has rights such as "unit.read@shop".
func role(name string, rights ...string) seats.Seat {
	s := seats.Seat{Name: name, Revision: "1",
		Limits: seats.Limits{TurnsPerHour: 100, ToolCallsPerTurn: 5000, CentsPerDay: 100, Hops: 5, TurnSeconds: 600}}
	for _, right := range rights {
		action, resource, _ := strings.Cut(right, "@")
		s.Rights = append(s.Rights, seats.Right{Action: action, Resource: resource})
	}
	return s
}

func (r *rig) sync(all ...seats.Seat) {
	slices.SortFunc(all, func(a, b seats.Seat) int { return strings.Compare(a.Name, b.Name) })
	must(r.Sync(r.t.Context(),
		platform.SyncRequest{Cluster: cluster, Secrets: r.secrets, Organization: seats.Organization{Name: org, Digest: "1", Seats: all,
			Connections: r.connections, Retention: seats.Retention{MessageDays: 7, RetiredMemoryDays: 7}}}))
}

func (r *rig) audited(action string) (lines []string) {
	var page audit.Page
	must(0, r.Hub.Do(r.t.Context(), http.MethodGet, audit.Path+"?limit=1000&action="+action, nil, &page))
	for _, e := range slices.Backward(page.Items) {
		lines = append(lines, e.Actor+" "+e.Subject+" "+e.Detail)
	}
	return lines
}

// agent is a seat's runtime, within a turn.
type agent struct {
	platform.Client
	t     *testing.T
	fence platform.Fence
	turn  string
	tools []platform.Tool
	// leave ends the turn and the tenure.
	leave func()
}

func (r *rig) run(name string) *agent {
	ctx := r.t.Context()
	token := must(r.Credential(ctx, org, name, platform.CredentialRequest{Cluster: cluster})).Token
	a := &agent{Client: r.as(token), t: r.t}
	self := must(a.Self(ctx))
	keeper := lease.Keeper{Client: hubtest.Client(r.t, token, r.hub.URL), Namespace: self.LeaseNamespace, Name: self.LeaseName,
		Holder: "pod", TTL: time.Minute}
	tenure := must(keeper.Acquire(ctx))
	r.t.Cleanup(func() { _ = tenure.Release(context.Background()) })
	a.fence.FencingToken = tenure.Token()
	a.tools = must(a.Begin(ctx, platform.BeginRequest{Fence: a.fence, Revision: "1"})).Tools
	must(r.Send(ctx, org, name, platform.SendRequest{Text: "work"}))
	a.turn = must(a.Receive(ctx, platform.ReceiveRequest{Fence: a.fence, WaitSeconds: 5})).ID
	a.leave = func() {
		must(0, a.Ack(ctx, platform.AckRequest{Fence: a.fence, Turn: a.turn}))
		must(0, tenure.Release(ctx))
	}
	return a
}

func (a *agent) try(tool string, arguments any) (platform.Called, error) {
	return a.Call(a.t.Context(), platform.CallRequest{Fence: a.fence, Turn: a.turn, Tool: tool, Arguments: json.RawMessage(text(arguments))})
}

func (a *agent) call(tool string, arguments object) (result object) {
	a.t.Helper()
	called, err := a.try(tool, arguments)
	if err != nil || called.Refused != "" {
		a.t.Fatalf("%s %.200s: %v %s", tool, text(arguments), err, called.Refused)
	}
	must(0, json.Unmarshal(called.Result, &result))
	return result
}

func (a *agent) refused(tool string, arguments object, want string) string {
	a.t.Helper()
	called, err := a.try(tool, arguments)
	if err != nil || !strings.Contains(called.Refused, want) || len(called.Result) > 0 {
		a.t.Errorf("%s %.200s gave %.200s, %q and %v; want a refusal with %q", tool, text(arguments), called.Result, called.Refused, err, want)
	}
	return called.Refused
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if text(got) != text(want) {
		t.Errorf("got  %.1000s\nwant %.1000s", text(got), text(want))
	}
}

func has(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(text(got), want) {
		t.Errorf("%.2000s lacks %q", text(got), want)
	}
}

func lacks(t *testing.T, got any, secret string) {
	t.Helper()
	if strings.Contains(text(got), secret) {
		t.Errorf("%.2000s has %q", text(got), secret)
	}
}
