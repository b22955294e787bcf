package probe

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var east = Vars{
	"release": "shop", "namespace": "web", "wave": "canary", "context": "east",
	"labels.k8s.io/zone": "eu-1", "labels.odd": `a "b'/&\ ${wave}`, "labels.host": "east.example:8443",
}

// expect takes an empty want for success. No message may hold a secret.
func expect(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter")) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestKey(t *testing.T) {
	t.Parallel()
	west := maps.Clone(east)
	west["context"] = "west"
	seen := map[string]bool{}
	for _, c := range []struct {
		probe  Probe
		shared bool
	}{
		{Command{Argv: []string{"true"}}, false},
		{HTTP{URL: "http://a/${wave}/$${context}"}, true},
		{HTTP{URL: "http://a/${wave}/$${context}", Status: 200}, true},
		{HTTP{URL: "http://${context}"}, false},
		{HTTP{URL: "http://a", Contains: "${context}"}, false},
		{HTTP{URL: "http://a", Headers: map[string]string{"Host": "${context}"}}, false},
		{Prometheus{URL: "http://a", Query: "up", Max: new(1.0)}, true},
		{Prometheus{URL: "http://a", Query: "up", Min: new(1.0)}, true},
		{Prometheus{URL: "http://${context}", Query: "up"}, false},
		{Prometheus{URL: "http://a", Query: `up{c="${context}"}`}, false},
		{Prometheus{URL: "http://a", Query: "up", Headers: map[string]string{"X-Tenant": "${context}"}}, false},
	} {
		key := c.probe.Key(east)
		if shared := key == c.probe.Key(west); shared != c.shared || seen[key] {
			t.Errorf("%+v: shared by two clusters: %v; by another probe: %v", c.probe, shared, seen[key])
		}
		seen[key] = true
	}
	if (Prometheus{Max: new(1.0)}).Key(east) != (Prometheus{Max: new(1.0)}).Key(maps.Clone(east)) {
		t.Error("equal probes have different keys")
	}
}

func TestVariablesInURLs(t *testing.T) {
	t.Parallel()
	const odd = "a%20%22b%27%2F%26%5C%20%24%7Bwave%7D"
	for template, want := range map[string]string{
		"https://${context}.${labels.k8s.io/zone}.example/${release}": "https://east.eu-1.example/shop",
		"https://${labels.host}/${labels.odd}?q=${labels.odd}":        "https://east.example:8443/" + odd + "?q=" + odd,
		"http://u:${labels.odd}@[::1]:80/a@b":                         "http://u:a%20%22b%27%2F&%5C%20$%7Bwave%7D@[::1]:80/a@b",
	} {
		if got, err := expandURL(template, east); err != nil || got.String() != want {
			t.Errorf("%s: got %v and %v, want %s", template, got, err, want)
		}
	}
	for template, want := range map[string]string{
		"https://${labels.odd}.example": "cannot be part of a host name",
		"https://a/${labels.none}":      "${labels.none} has no value",
		"https://a/${env.HOME}":         "${env.HOME} has no value",
		"ftp://u:hunter2@a":             "does not start with http",
		"https://u:hunter2@a:port":      "malformed",
		"https://a?q=hunter 2":          "malformed",
		"https:///path":                 "malformed",
	} {
		_, err := expandURL(template, east)
		expect(t, err, want)
	}
}
