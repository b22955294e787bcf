package hub_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/hub/store/storetest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	leasehub "github.com/lockstep-fleet/lockstep/internal/leases/hub"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/workertest"
	"github.com/lockstep-fleet/lockstep/worker"
)

// storedHub is answers.json, in a folder of testdata/formats. Beside it are a SQLite
// database with data of each job that its format had, a backup of that, and its key.
// They are never written again. A new format adds a folder.
type storedHub struct {
	// At is when it stopped.
	At time.Time `json:"at"`
	// Token is an access token, and Seat a seat's credential.
	Token string `json:"token"`
	Seat  string `json:"seat,omitempty"`
	// Answers are what it answered its admin, by path, but for what a restart or a restore changes.
	Answers map[string]any `json:"answers"`
}

// config sets the clocks back, so that nothing has expired.
func (s storedHub) config(dir, db string) hub.Config {
	start := time.Now()
	now := func() time.Time { return s.At.Add(time.Since(start)) }
	return hub.Config{DB: db, KeyFile: filepath.Join(dir, "hub.key"), Now: now, Leases: leasehub.Options{Wall: now},
		AuditKeep: 200 * 365 * 24 * time.Hour}
}

func unpackDatabase(t *testing.T, dir string) string {
	packed, path := must(os.Open(filepath.Join(dir, "hub.db.gz"))), filepath.Join(t.TempDir(), "hub.db")
	defer func() { _ = packed.Close() }()
	must(0, os.WriteFile(path, must(io.ReadAll(must(gzip.NewReader(packed)))), 0o600))
	return path
}

// lacks names what is in want and not in got, which may have gained fields.
func lacks(path string, want, got any) (faults []string) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range want {
			faults = append(faults, lacks(path+"."+key, value, fields[key])...)
		}
		return faults
	case []any:
		if items, _ := got.([]any); len(items) == len(want) {
			for i := range want {
				faults = append(faults, lacks(fmt.Sprintf("%s[%d]", path, i), want[i], items[i])...)
			}
			return faults
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %v, want %v", path, got, want)}
}

func (s site) answer(path string) (answer any) {
	must(0, json.Unmarshal([]byte(s.expect(200, "", hubtest.AdminToken, "GET /v1alpha1"+path, "")), &answer))
	return answer
}

func (s site) answersAs(stored storedHub) {
	for path, want := range stored.Answers {
		for _, fault := range lacks(path, want, s.answer(path)) {
			s.t.Error(fault)
		}
	}
	s.expect(200, `"name":"old"`, stored.Token, "GET /v1alpha1/whoami", "")
}

// carryOn takes up what each job had under way.
func (s site) carryOn(format int, stored storedHub) {
	const admin = hubtest.AdminToken
	s.expect(200, `"acquired":true`, stored.Token, "POST "+cart+"/renew", `{"holder": "east", "ttlSeconds": 600, "fencingToken": 1}`)
	s.expect(200, "", admin, "POST /v1alpha1/namespaces/shop/leases/new/acquire", `{"holder": "a, token 7", "ttlSeconds": 600}`)
	for name, holder := range map[string]string{"cart": "east", "new": "a, token 7"} {
		s.expect(200, `"holder":"`+holder+`","fencingToken":1,"actor"`, admin, "GET /v1alpha1/leases/history?namespace=shop&name="+name, "")
		s.expect(200, `"detail":"`+holder+`, token 1"}`, admin, "GET /v1alpha1/audit?subject=shop/"+name, "")
	}
	if format >= 2 {
		delivered := make(chan string, 1)
		defer workertest.Start(s.t,
			&worker.Connector{Name: "cart", Hub: workertest.Hub(s.url, admin), Log: slog.New(slog.DiscardHandler), Bridges: []worker.BridgeWorker{
				&workertest.Bridge{Target: "edge", Do: func(action worker.ActionType, _ workertest.Link, p workertest.Payload) error {
					if action == worker.ActionApply {
						delivered <- p.UnitSlug + " " + strings.TrimSpace(string(p.Data))
					}
					return nil
				}}}})()
		workertest.Until(s.t, func() bool { return len(delivered) > 0 })
		if got := <-delivered; got != "db A=private" {
			s.t.Errorf("the queued operation delivered %q", got)
		}
	}
	if format >= 3 {
		s.expect(200, `"acquired":false`, admin, "POST /v1alpha1/budgets/workers/acquire", `{"holder": "east/b"}`)
		s.expect(200, "", admin, "POST /v1alpha1/budgets/workers/release", `{"holder": "east/a", "session": "one"}`)
		s.expect(200, `"fencingToken":2`, admin, "POST /v1alpha1/budgets/workers/acquire", `{"holder": "east/b"}`)
	}
	if format >= 4 {
		call := s.takeTurn(stored.Seat, "second")
		if got := call("memory_read", `{"key": "plan"}`); !strings.Contains(got, "remembered") {
			s.t.Errorf("the seat's memory gave %s", got)
		}
	}
	if format >= 7 {
		s.catchUp("east", "private source")
	}
}

// sourceReader catches up by fetching the blob that its order names.
type sourceReader struct {
	releases.Agent
	read chan string
}

func (r sourceReader) CatchUp(ctx context.Context, _ string, orders []json.RawMessage, _ releases.Caller, blobs releases.Blobs) (
	json.RawMessage, error,
) {
	source, err := blobs(ctx, strings.TrimPrefix(string(orders[0]), "blob "))
	r.read <- string(source)
	return nil, err
}

func (s site) catchUp(name, source string) {
	config, agent := workertest.Hub(s.url, hubtest.AdminToken), sourceReader{read: make(chan string, 1)}
	w := &queue.Worker{Hub: must(hubclient.New(config.Hubs, config.Token, nil)), Name: name, Agents: map[string]releases.Agent{name: agent}}
	defer workertest.Start(s.t,
		&worker.Connector{Name: name, Hub: config, Log: slog.New(slog.DiscardHandler), ServeReleases: w.Run, ReleaseProtocol: 1})()
	workertest.Until(s.t, func() bool { return len(agent.read) > 0 })
	if got := <-agent.read; got != source {
		s.t.Errorf("the waiting order had the source %q", got)
	}
}

// takeTurn begins a seat's tenure, and receives a message with a text.
func (s site) takeTurn(credential, text string) (call func(tool, arguments string) string) {
	var got struct {
		LeaseNamespace, LeaseName, ID string
		FencingToken                  int64
	}
	do := func(want, route, body string) string {
		reply := s.expect(200, want, credential, strings.Replace(route, " ", " /v1alpha1", 1), body)
		must(0, json.Unmarshal([]byte(reply), &got))
		return reply
	}
	do("", "GET /seat", "")
	do(`"acquired":true`, "POST /namespaces/"+got.LeaseNamespace+"/leases/"+got.LeaseName+"/acquire", `{"holder": "pod", "ttlSeconds": 600}`)
	fence := fmt.Sprintf(`{"fencingToken": %d`, got.FencingToken)
	do("", "POST /seat/begin", fence+`, "revision": "r"}`)
	do(`"text":"`+text+`"`, "POST /seat/receive", fence+`}`)
	return func(tool, arguments string) string {
		return do("", "POST /seat/call", fmt.Sprintf(`%s, "turn": %q, "tool": %q, "arguments": %s}`, fence, got.ID, tool, arguments))
	}
}

func TestEveryStoredFormatOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			dir := fmt.Sprint("testdata/formats/", format)
			var stored storedHub
			must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "answers.json"))), &stored))
			visit(t, stored.config(dir, unpackDatabase(t, dir)), func(s site) {
				s.answersAs(stored)
				s.carryOn(format, stored)
			})
			storetest.Each(t, func(t *testing.T, location string) {
				if restored := must(hub.Restore(t.Context(), location, filepath.Join(dir, "hub.backup"),
					hub.RestoreOptions{KeepAccess: true})); restored.Format != int64(format) {
					t.Fatalf("the backup has format %d", restored.Format)
				}
				visit(t, stored.config(dir, location), func(s site) { s.answersAs(stored) })
			})
		})
	}
}
