package checks

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/probe"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/health"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// rolloutOf has one wave, all, whose one check is c.
func rolloutOf(check stackfile.Check, clusters ...stackfile.Cluster) *releases.Rollout {
	check.Name, check.Interval, check.Timeout = "c", time.Second, time.Second
	file := stackfile.OneWave(clusters)
	file.Waves[0].Checks, file.Checks = []string{"c"}, map[string][]stackfile.Check{"all": {check}}
	return &releases.Rollout{Waves: file.Waves, Checks: Keep(file, file.Waves)}
}

func TestALedgerKeepsOnlyWhatACheckNeedsAndAWorkerMayRun(t *testing.T) {
	east := stackfile.Cluster{Context: "east", Labels: map[string]string{"tier": "canary", "unused": "hunter"},
		Vars: map[string]string{"site": "paris", "token": "hunter"}}
	const url = "https://shop.invalid/"
	for i, c := range []struct {
		check stackfile.Check
		want  reason
	}{
		{stackfile.Check{Probe: probe.HTTP{URL: url + "${labels.tier}", Contains: "${vars.site}"}}, ""},
		{stackfile.Check{Probe: probe.Command{Argv: []string{"smoke", "hunter", "${vars.token}"}}}, isCommand},
		{stackfile.Check{Probe: probe.HTTP{URL: "https://ada:hunter@shop.invalid"}}, hasCredential},
		{stackfile.Check{Probe: probe.Prometheus{URL: url, Headers: map[string]string{"Authorization": "${vars.token}"}}}, hasCredential},
		{stackfile.Check{CEL: &health.Expectation{Kind: "Secret", Expression: "self.data.key == 'hunter'"}}, readsSecrets},
	} {
		r := rolloutOf(c.check, east)
		all, _ := unpack(r.Checks)
		text, _ := json.Marshal(all)
		if got := toCome(r)[0]; got.why != c.want || strings.Contains(string(text), "hunter") || c.want == "" && len(got.vars["east"]) != 2 {
			t.Errorf("check %d needs the file for %q, want %q; the ledger has %s", i, string(got.why), string(c.want), text)
		}
	}
}

func TestTheChecksOfAThousandClustersFitALedgerOrAreLeftOut(t *testing.T) {
	for length, want := range map[int]reason{2: "", 10: tooLarge} {
		clusters := make([]stackfile.Cluster, 1000)
		for i := range clusters {
			value := ""
			for range length {
				value += rand.Text()
			}
			clusters[i] = stackfile.Cluster{Context: fmt.Sprint("store-", i), Vars: map[string]string{"site": value}}
		}
		r := rolloutOf(stackfile.Check{Probe: probe.HTTP{URL: "https://shop.invalid/${vars.site}"}}, clusters...)
		if got := toCome(r)[0].why; got != want || len(r.Checks) > maxPacked {
			t.Errorf("%d bytes are kept, and the check needs the file for %q, want %q", len(r.Checks), string(got), string(want))
		}
	}
}

func TestADefinitionThatIsNotUnderstoodIsNeverRun(t *testing.T) {
	const timing, http = `"name": "c", "intervalMillis": 1000, "timeoutMillis": 1000`, `"http": {"url": "https://shop.invalid"}`
	r := rolloutOf(stackfile.Check{Probe: probe.HTTP{}})
	for definition, want := range map[string]reason{
		timing + ", " + http: "",
		timing:               unreadable,
		timing + `, "grpc": {"address": "shop.invalid"}`:                   unreadable,
		timing + `, "http": {"url": "https://shop.invalid", "lacks": "x"}`: unreadable,
		timing + `, "cel": {"expression": "true"}, ` + http:                unreadable,
		timing + `, "cel": {"expression": "("}`:                            unreadable,
		timing + `, "prometheus": {"url": "https://shop.invalid"}`:         unreadable,
		`"name": "c", "timeoutMillis": 1000, ` + http:                      unreadable,
		timing + `, "command": {"argv": ["true"]}`:                         isCommand,
		timing + `, "cel": {"kind": "Secret", "expression": "true"}`:       readsSecrets,
	} {
		r.Checks, _ = kept{"all": {Checks: map[string]json.RawMessage{"c": json.RawMessage("{" + definition + "}")}}}.pack()
		if got := toCome(r)[0].why; got != want {
			t.Errorf("%s needs the file for %q, want %q", definition, string(got), string(want))
		}
	}
	whole := rolloutOf(stackfile.Check{Probe: probe.HTTP{URL: "https://shop.invalid"}}).Checks
	for length := range whole {
		r.Checks = whole[:length]
		if Unkept(r)["all"]["c"] == "" {
			t.Errorf("the first %d of %d bytes pass for a check", length, len(whole))
		}
	}
}
