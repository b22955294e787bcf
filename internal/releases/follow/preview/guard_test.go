package preview

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

func TestGuardPassesOnlyReadsAndDryRuns(t *testing.T) {
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.URL.Query().Get("labelSelector"), r.Header.Get("Impersonate-User"))
	}))
	defer cluster.Close()
	p := &Previewer{Log: slog.New(slog.DiscardHandler), Connect: func(stackfile.Cluster) (*rest.Config, error) {
		return &rest.Config{Host: cluster.URL}, nil
	}}
	g, err := p.startGuard(make([]stackfile.Cluster, 1))
	if err != nil {
		t.Fatal(err)
	}
	defer g.stop()
	send := func(token, request string) string {
		parts := append(strings.Fields(strings.Replace(request, "NS", "/0/api/v1/namespaces/a", 1)), "")
		r, _ := http.NewRequestWithContext(t.Context(), parts[0], g.url+parts[1], strings.NewReader(parts[2]))
		r.Header = http.Header{"Authorization": {"Bearer " + token}, "Impersonate-User": {"admin"}}
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if body, _ := io.ReadAll(response.Body); response.StatusCode == http.StatusOK {
			return "passed" + string(body)
		}
		return fmt.Sprint(response.StatusCode)
	}
	for request, want := range map[string]string{
		"GET /0/apis/apps/v1":                        "passed",
		"GET NS":                                     "passed",
		"GET NS/configmaps/b":                        "passed",
		"PATCH NS/configmaps/b?dryRun=All":           "passed",
		`DELETE NS/configmaps/b {"dryRun":["All"]}`:  "passed",
		"GET NS/secrets/lockstep-head.b":             "passed",
		"GET NS/secrets?labelSelector=c":             "passedlockstep.dev/state,c",
		"GET /0/api/v1/secrets":                      "passedlockstep.dev/state",
		"GET NS/secrets/b":                           "404",
		"GET NS/configmaps/../secrets/b":             "404",
		"PATCH NS/secrets/b?dryRun=All":              "403",
		"PATCH NS/configmaps/b":                      "403",
		"POST NS/configmaps?dryRun=":                 "403",
		"DELETE NS/configmaps/b?dryRun=All {}":       "403",
		"GET NS/pods/b/log":                          "403",
		"GET NS/pods/b%2Fexec":                       "403",
		"POST NS/serviceaccounts/b/token?dryRun=All": "403",
		"GET /0/api/v1/watch/secrets":                "403",
		"GET /0/logs":                                "403",
		"GET /1/version":                             "401",
	} {
		if got := send(g.token, request); got != want {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
	if got := send("other", "GET NS"); got != "401" {
		t.Errorf("another token: got %s", got)
	}
}
