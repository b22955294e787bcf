package deploy_test

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/deploy/deploytest"
	"github.com/lockstep-fleet/lockstep/internal/hub"
	"github.com/lockstep-fleet/lockstep/internal/hub/hubtest"
	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func TestChart_HasTheAPIsDefinitions(t *testing.T) {
	names, err := fs.Glob(os.DirFS("../api/v1alpha1"), "*.yaml")
	check(t, err)
	objects, err := deploytest.Render("system", "operator: {enabled: true, cluster: east}")
	check(t, err)
	kept := 0
	for _, o := range objects {
		if o.GetKind() == "CustomResourceDefinition" && o.GetAnnotations()["helm.sh/resource-policy"] == "keep" {
			kept++
		}
	}
	if kept != len(names) || kept == 0 {
		t.Errorf("the chart has %d CRDs that an uninstall keeps, and the API has %d", kept, len(names))
	}
	for _, name := range names {
		if read(t, filepath.Join("../api/v1alpha1", name)) != read(t, filepath.Join("chart/definitions", name)) {
			t.Errorf("the chart's %s is stale; run `make generate`", name)
		}
	}
}

func TestChart_RefusesWhatWouldBeUnsafeOrBroken(t *testing.T) {
	const (
		aHub      = "hub: {enabled: true, adminToken: {name: a}, tls: {secretName: a}"
		aFollower = "follower: {enabled: true, name: a, url: 'https://git.example.com/a.git'"
		aWorker   = "\nworker: {enabled: true, name: edge, audience: a"
	)
	for values, want := range map[string]string{
		"{}":                                                    "nothing is enabled",
		aHub + "}\nimage: {tag: v1}":                            "image.repository is required",
		aHub + "}\nimage: {repository: a}":                      "image.tag or image.digest",
		aHub + ", replica: 2}":                                  "replica",
		aHub + ", replicas: 2}":                                 "SQLite serves one hub",
		aHub + ", postgres: {name: a}}":                         "encryptionKey",
		aHub + ", ingress: {enabled: true}}":                    "ingress.host",
		"hub: {enabled: true}":                                  "adminToken",
		"hub: {enabled: true, adminToken: {name: a}}":           "hub.tls",
		aFollower + ", audience: a}":                            "set connection.url",
		aFollower + "}":                                         "say where the follower may deliver",
		aFollower + ", clusterWide: true, files: [token-file]}": "follower.secretName",
		aFollower + ", clusterWide: true, flags: {github-app-id: 1234567}}":                           "/follower/flags/github-app-id",
		aHub + "}\n" + aFollower + ", namespaces: [system]}":                                          "a commit could take the rights",
		"follower: {enabled: true, name: a, clusterWide: true}":                                       "follower.url",
		"follower: {enabled: true, name: a, clusterWide: true, url: 'https://token@example.com/a'}":   "has credentials",
		"operator: {enabled: true}":                                                                   "operator.cluster",
		"operator: {enabled: true, cluster: a, seats: {namespaces: [a]}}":                             "runs only machines",
		aHub + "}\noperator: {enabled: true, cluster: a}":                                             "operator.token.name or operator.audience",
		aHub + "}\noperator: {enabled: true, cluster: a, audience: a, seats: {namespaces: [system]}}": "could read the hub's Secrets",
		aWorker + ", clusterWide: true}":                                                              "needs a hub",
		aHub + "}" + aWorker + "}":                                                                    "say where the worker may deliver",
		aHub + "}" + aWorker + ", namespaces: [a], clusterWide: true}":                                "say where the worker may deliver",
		aHub + "}" + aWorker + ", namespaces: [system]}":                                              "could take the rights",
		aHub + "}" + aWorker + ", namespaces: ['']}":                                                  "/worker/namespaces/0",
	} {
		if _, err := deploytest.Render("system", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", values, err, want)
		}
	}
}

func TestAlerts_NameOnlyWhatAHubServes(t *testing.T) {
	h := hubtest.Start(t, hub.Config{})
	client, err := hubclient.New([]string{h.URL}, login.Fixed(hubtest.AdminToken), nil)
	check(t, err)
	stranger, err := hubclient.New([]string{h.URL}, login.Fixed("unknown"), nil)
	check(t, err)
	_ = stranger.Do(t.Context(), http.MethodGet, "/v1alpha1/whoami", nil, nil)
	var served string
	for deadline := time.Now().Add(time.Minute); !strings.Contains(served, "lease.expire") &&
		time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		// Each holder lets it lapse, for a later one.
		check(t, client.Do(t.Context(), http.MethodPost, "/v1alpha1/namespaces/shop/leases/job/acquire",
			map[string]any{"holder": time.Now().Format("h150405.000"), "ttlSeconds": 1}, nil))
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, h.URL+"/metrics", nil)
		request.Header.Set("Authorization", "Bearer "+hubtest.AdminToken)
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		body, _ := io.ReadAll(response.Body)
		served = string(body)
		check(t, response.Body.Close())
	}
	var rules struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	check(t, yaml.Unmarshal([]byte(read(t, "prometheus/alerts.yaml")), &rules))
	// Prometheus adds up and job itself.
	selector := regexp.MustCompile(`\b(up|[a-z]+(?:_[a-z]+)+)(?:\{(?:job="lockstep-hub"|(\w+=)(?:~"[^"]*"|("[^"]*")))\}|\[)`)
	for _, rule := range rules.Groups[0].Rules {
		found := selector.FindAllStringSubmatch(rule.Expr, -1)
		if len(found) == 0 {
			t.Errorf("%s names no metric", rule.Alert)
		}
		for _, parts := range found {
			if parts[1] != "up" && !regexp.MustCompile(`(?m)^`+parts[1]+`\b.*`+regexp.QuoteMeta(parts[2]+parts[3])).MatchString(served) {
				t.Errorf("%s needs %s, which a hub does not serve", rule.Alert, parts[0])
			}
		}
	}
}

func TestUnits_PassSystemdsCheck(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil || runtime.GOOS != "linux" {
		t.Skip("this test needs systemd")
	}
	units, _ := filepath.Glob("systemd/*.service")
	args, dir := []string{"verify"}, t.TempDir()
	for _, unit := range units {
		path := filepath.Join(dir, filepath.Base(unit))
		check(t, os.WriteFile(path, []byte(strings.ReplaceAll(read(t, unit), "/usr/local/bin/lockstep", "/bin/sh")), 0o644))
		args = append(args, path)
	}
	// It only warns of a key that it does not know.
	if output, err := exec.Command("systemd-analyze", args...).CombinedOutput(); err != nil || strings.Contains(string(output), "lockstep") {
		t.Errorf("%v: %s", err, output)
	}
}
