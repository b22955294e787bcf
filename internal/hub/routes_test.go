package hub_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
)

const cart = "/v1alpha1/namespaces/shop/leases/cart"

// site sends requests as curl would.
type site struct {
	t           *testing.T
	url         string
	contentType string
}

func (s site) send(token, route, body string) (int, string) {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if strings.HasPrefix(path, "/fleetlock/") {
		request.Header.Set("Fleet-Lock-Protocol", "true")
	}
	if s.contentType != "" {
		request.Header.Set("Content-Type", s.contentType)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		// A watch has no end, and begins with all that its caller may see.
		defer time.AfterFunc(300*time.Millisecond, func() { _ = response.Body.Close() }).Stop()
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s site) expect(status int, text, token, route, body string) string {
	s.t.Helper()
	got, reply := s.send(token, route, body)
	if got != status || !strings.Contains(reply, text) {
		s.t.Errorf("%s with %.80q as %q gave %d %.200s, want %d with %s", route, body, s.contentType, got, reply, status, text)
	}
	return reply
}

func (s site) token(body string) string {
	var made struct{ Token string }
	must(0, json.Unmarshal([]byte(s.expect(200, "lst_", hubtest.AdminToken, "POST /v1alpha1/tokens", body)), &made))
	return made.Token
}

// reportOf is a report of one release, shop/web.
func reportOf(message string) string {
	release := `{"namespace": "shop", "name": "web", "digest": "1", "message": "` + message + `"}`
	return `{"reporter": "a", "intervalSeconds": 60, "releases": {"items": [` + release + `]}, "details": [{"release": ` + release + `}]}`
}

func TestEveryRouteNeedsATokenAndARight(t *testing.T) {
	s := site{t: t, url: hubtest.Start(t, hub.Config{}).URL}
	s.expect(200, "", hubtest.AdminToken, "POST /v1alpha1/tenants", `{"name": "private-team"}`)
	s.expect(200, "", hubtest.AdminToken, "POST /v1alpha1/tenants", `{"name": "other"}`)
	owner := s.token(`{"name": "private-token", "tenant": "private-team", "rights": [{"scope": "*", "verbs": ["lease.*"]}]}`)
	rightless := s.token(`{"name": "cart", "tenant": "private-team", "rights": [{"scope": "*", "verbs": ["metrics.read"]}, {"scope": ` +
		`"shop2", "verbs": ["lease.*", "budget.*"]}]}`)
	outsider := s.token(`{"name": "all", "tenant": "other", "rights": [{"scope": "*", "verbs": ["*"]}]}`)
	otherWorker := s.token(`{"name": "worker", "tenant": "private-team", "rights": [{"scope": "other", "verbs": ["worker.connect"]}]}`)
	id, batch := s.furnish("private-team")
	seat := s.seat("private-team")
	s.expect(200, `"acquired":true`, owner, "POST "+cart+"/acquire", `{"holder": "private-holder", "ttlSeconds": 600}`)
	s.expect(200, "", hubtest.AdminToken, "PUT /v1alpha1/budgets/cart?tenant=private-team", `{"maxUnavailable": 3}`)
	for _, holder := range []string{"east/a", "private-holder"} {
		s.expect(200, `"acquired":true`, hubtest.AdminToken, "POST /v1alpha1/budgets/cart/acquire?tenant=private-team",
			`{"holder": "`+holder+`", "note": "private"}`)
	}
	s.expect(200, "", hubtest.AdminToken, "PUT /v1alpha1/clusters/cart/releases?tenant=private-team", reportOf("private"))
	state := func() string {
		return s.expect(200, "private-holder", hubtest.AdminToken, "GET /v1alpha1/audit?tenant=private-team", "")
	}
	before := state()

	const tenure = `"holder": "private-holder", "ttlSeconds": 600, "fencingToken": 1}`
	bodies := map[string]string{
		"acquire-lease": `{"holder": "a", "ttlSeconds": 600}`,
		"renew-lease":   "{" + tenure, "release-lease": "{" + tenure,
		"renew-leases": `{"leases": [{"namespace": "shop", "name": "cart", ` + tenure + `]}`,
		"check-lease":  `{"fencingToken": 1}`, "handoff-lease": `{"to": "b", "force": true}`, "unpin-lease": `{}`,
		"create-tenant": `{"name": "a"}`, "create-token": `{"name": "a", "tenant": "private-team"}`,
		"add-trust":  `{"name": "a", "issuer": "https://id.invalid", "audience": "a", "subject": "a"}`,
		"set-budget": `{"maxUnavailable": 0}`, "acquire-permit": `{"holder": "east/b"}`,
		"report-releases": `{"reporter": "a", "intervalSeconds": 60, "releases": {}}`,
		"report-machines": `{"reporter": "a", "intervalSeconds": 60, "machines": {}}`, "release-permit": `{"holder": "east/a"}`,
		"force-release-permit": `{"holder": "east/a"}`,
		"begin-session":        `{"id": "0123456789abcdef", "intent": {"verb": "apply", "targets": ["edge"]}}`,
		"need-blobs":           `{}`, "place-orders": `{}`, "resolve-orders": `{}`, "claim-orders": `{}`, "finish-orders": `{}`,
		"keep-orders": `{}`, "read-kept-orders": `{}`,
	}
	// These answer everyone, with only what is theirs. All others must refuse.
	filtered := " whoami list-tenants list-leases watch-leases history-of-leases renew-leases list-spaces list-units list-links " +
		"list-workers list-targets list-operations list-rollouts list-functions list-budgets list-organizations list-clusters " +
		"list-release-targets list-release-orders begin-session "
	maps.Copy(bodies, unitBodies)
	maps.Copy(bodies, seatBodies)
	places := strings.NewReplacer("{namespace}", "shop", "{name}", "cart", "{unit}", "web", "{number}", "1", "{trigger}", "a",
		"{id}", id, "{seat}", "a", "{release}", "web", "{stack}", "a",
		"/watch/operations", "/watch/operations?batch="+batch, "/links",
		"/links?unit=cart/web&needs=cart/db")
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	must(0, json.Unmarshal([]byte(s.expect(200, "list-audit", "", "GET /openapi.json", "")), &document))
	for path, methods := range document.Paths {
		for method, op := range methods {
			route, body := strings.ToUpper(method)+" "+places.Replace(path), bodies[op.OperationID]
			s.expect(401, `"error"`, "", route, body)
			s.expect(401, `"error"`, "lst_unknown", route, body)
			// Beside its own routes, a seat gets only the lists of leases, which are empty.
			if strings.HasSuffix(op.OperationID, "-leases") {
				if reply := s.expect(200, "", seat, route, body); strings.Contains(strings.ReplaceAll(reply, "private-team", ""), "private") ||
					strings.Contains(reply, `"acquired":true`) {
					t.Errorf("%s gave a seat %s", route, reply)
				}
			} else if !strings.HasPrefix(op.OperationID, "seat-") {
				s.expect(403, `"error"`, seat, route, body)
			}
			if op.OperationID == "renew-token" {
				// It acts only on the caller's own token.
				continue
			}
			for _, token := range []string{rightless, otherWorker} {
				if !strings.Contains(filtered, " "+op.OperationID+" ") {
					s.expect(403, `"error"`, token, route, body)
				} else if reply := s.expect(200, "", token, route, body); strings.Contains(strings.ReplaceAll(reply, "private-team", ""), "private") ||
					strings.Contains(reply, `"acquired":true`) {
					t.Errorf("%s gave a token without the right %s", route, reply)
				}
			}
			if !strings.Contains(filtered, " "+op.OperationID+" ") {
				s.expect(403, `"error"`, outsider, withQuery(route, "tenant=private-team"), body)
			} else if _, reply := s.send(outsider, withQuery(route, "tenant=private-team"),
				body); strings.Contains(strings.ReplaceAll(reply, "private-team", ""), "private") {
				t.Errorf("%s gave another tenant, which asked for it, %s", route, reply)
			}
			_, reply := s.send(outsider, route, body)
			if strings.Contains(reply, "private") || strings.Contains(reply, `"acquired":true`) && !strings.Contains(reply, `"tenant":"other"`) {
				t.Errorf("%s gave another tenant %s", route, reply)
			}
		}
	}
	// FleetLock is not in the document.
	for step, outside := range map[string]string{"pre-reboot": `"kind"`, "steady-state": ""} {
		route, body := "POST /fleetlock/v1/"+step, `{"client_params": {"id": "a", "group": "cart"}}`
		s.expect(401, `"unauthorized"`, "", route, body)
		s.expect(401, `"unauthorized"`, "lst_unknown", route, body)
		s.expect(403, `"forbidden"`, rightless, route, body)
		s.expect(403, `"forbidden"`, seat, route, body)
		if _, reply := s.send(outsider, withQuery(route, "tenant=private-team"), body); !strings.Contains(reply, outside) ||
			strings.Contains(reply, "private") {
			t.Errorf("%s gave another tenant %q", route, reply)
		}
	}
	if after := state(); after != before {
		t.Errorf("something has changed:\n%s", after)
	}
	s.expect(401, `"error"`, "", "GET /metrics", "")
	s.expect(403, "metrics.read", seat, "GET /metrics", "")
	s.expect(403, "metrics.read", owner, "GET /metrics", "")
	for _, line := range []string{`lockstep_hub_requests_total{operation="acquire-lease",status="401"} 2`,
		`operation="acquire-lease",status="403"} 4`, `operation="fleetlock-pre-reboot",status="401"} 2`, "go_goroutines", "process_cpu"} {
		s.expect(200, line, rightless, "GET /metrics", "")
	}
}

func TestABadRequestIsRefusedInJSON(t *testing.T) {
	s := site{t: t, url: hubtest.Start(t, hub.Config{}).URL}
	const acquire, create, good = "POST " + cart + "/acquire", "POST /v1alpha1/tokens", `{"holder": "a", "ttlSeconds": 5}`
	for _, s.contentType = range []string{"", "application/json", "application/json; charset=utf-8", "application/x-www-form-urlencoded",
		"text/plain"} {
		for _, c := range [][3]string{
			{"holder", acquire, `{"ttlSeconds": 5}`},
			{"ttlSeconds", acquire, `{"holder": "a", "ttlSeconds": "5"}`},
			{"ttlSeconds", acquire, `{"holder": "a", "ttlSeconds": 4294967301}`},
			{"holder", acquire, `{"holder": "a", "holder": "b", "ttlSeconds": 5}`},
			{"ttl", acquire, `{"holder": "a", "ttl": 5}`},
			{"body", acquire, `{"holder": `},
			{"body", acquire, good + good},
			{"body", acquire, `[]`},
			{"body", acquire, ``},
			{"name", create, `{}`},
			{"name", create, `{"name": "a\u0000"}`},
			{"admin", create, `{"name": "a", "admin": 1}`},
			{"rights[0].scope", create, `{"name": "a", "rights": [{"verbs": ["*"]}]}`},
			{"limit", "GET /v1alpha1/audit?limit=1001", ""},
			{"actor", "GET /v1alpha1/audit?actor=%00", ""},
		} {
			s.expect(400, `"field":"`+c[0]+`"`, hubtest.AdminToken, c[1], c[2])
		}
		s.expect(200, `"acquired":true`, hubtest.AdminToken, acquire, good+strings.Repeat(" ", 4096-len(good)))
		s.expect(413, `"error"`, hubtest.AdminToken, acquire, good+strings.Repeat(" ", 4097-len(good)))
		s.expect(413, `"error"`, hubtest.AdminToken, create, strings.Repeat(" ", 5000))
		s.expect(413, `"error"`, hubtest.AdminToken, "POST "+cart+"/pin", strings.Repeat(" ", 5000))
	}
	unsized := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+cart+"/acquire",
		io.MultiReader(strings.NewReader(good+strings.Repeat(" ", 4096)))))
	unsized.Header.Set("Authorization", "Bearer "+hubtest.AdminToken)
	if response, err := http.DefaultClient.Do(unsized); err != nil || response.Body.Close() != nil ||
		response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("a long body in chunks got %v, %v", response, err)
	}
	s.expect(404, `{"error":`, "", "GET /v1/absent", "")
	s.expect(405, `{"error":"this route takes POST"`, "", "GET "+cart+"/acquire", "")
}
