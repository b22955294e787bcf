package probe

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestHTTP(t *testing.T) {
	t.Setenv("PROBE_TOKEN", "hunter2\n")
	t.Setenv("PROBE_EMPTY", "")
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/east":
			_, _ = fmt.Fprint(w, "east is ok")
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/moved":
			http.Redirect(w, r, "/east?token=hunter5", http.StatusFound)
		case "/endless":
			for chunk := make([]byte, 1<<16); r.Context().Err() == nil; {
				_, _ = w.Write(chunk)
			}
		case "/echo":
			_, _ = fmt.Fprint(w, r.Host, " ", r.Header.Get("Authorization"), ".")
		case "/garbled":
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprintf(conn, "%s,%s\r\n\r\n", r.Header.Get("X-Token"), r.URL.Query().Get("key"))
			_ = conn.Close()
		default:
			http.Error(w, r.URL.String(), http.StatusServiceUnavailable)
		}
	})
	withPassword := strings.Replace(base, "://", "://user:hunter3@", 1)
	for name, c := range map[string]struct {
		probe HTTP
		want  string
	}{
		"passes":       {HTTP{URL: base + "/${context}", Status: 200, Contains: "${context} is ok"}, ""},
		"any 2xx":      {HTTP{URL: base + "/empty"}, ""},
		"another 2xx":  {HTTP{URL: base + "/empty", Status: 200}, "answered 204 No Content, not 200"},
		"down":         {HTTP{URL: withPassword + "/down?key=hunter4"}, "GET " + base + "/down answered 503 Service Unavailable, not 2xx"},
		"meant to be":  {HTTP{URL: base + "/down", Status: 503}, ""},
		"other text":   {HTTP{URL: base + "/east", Contains: "fine"}, `without "fine" in its body`},
		"a redirect":   {HTTP{URL: base + "/moved"}, "this one leads to " + base + "/east"},
		"a wanted one": {HTTP{URL: base + "/moved", Status: 302}, ""},
		"endless":      {HTTP{URL: base + "/endless", Contains: "fine"}, "in its first 4 MiB"},
		"basic auth":   {HTTP{URL: withPassword + "/echo", Contains: "Basic dXNlcjpodW50ZXIz."}, ""},
		"headers": {HTTP{URL: base + "/echo",
			Headers: map[string]string{"host": "${context}", "Authorization": "Bearer ${env.PROBE_TOKEN}"}, Contains: "east Bearer hunter2."}, ""},
		"no token":     {HTTP{URL: base + "/echo", Headers: map[string]string{"A": "${env.PROBE_EMPTY}"}}, "PROBE_EMPTY is empty or not set"},
		"a bad header": {HTTP{URL: base + "/echo", Headers: map[string]string{"A": "hunter\n2"}}, "invalid header"},
		"echoed secrets": {HTTP{URL: withPassword + "/garbled?key=hunter4", Headers: map[string]string{"X-Token": "${env.PROBE_TOKEN}"}},
			"(hidden),(hidden)"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.probe.Run(t.Context(), east), c.want) })
	}
}

func TestAVarIsShownOnlyInAHost(t *testing.T) {
	t.Parallel()
	base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"status": "error", "error": "no"}`)
	})
	vars := Vars{"vars.host": strings.TrimPrefix(base, "http://"), "vars.key": `hunter2 "/`}
	const url = "http://${vars.host}/${vars.key}"
	expect(t, HTTP{URL: url, Contains: "is ${vars.key}"}.Run(t.Context(), vars), base+`/${vars.key} answered without "is (hidden)"`)
	expect(t, Prometheus{URL: url, Query: `up{a="${vars.key}"}`}.Run(t.Context(), vars), `up{a="(hidden)"} at `+base+"/${vars.key} failed")
}

func TestHTTPEndsWithItsContext(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := HTTP{URL: url + "?key=hunter2", Contains: "ok"}.Run(ctx, east)
	expect(t, err, "did not finish within its timeout")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v does not wrap the context's error", err)
	}
}

func TestCAFile(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	expect(t, HTTP{URL: server.URL}.Run(t.Context(), east), "certificate in caFile")
	expect(t, HTTP{URL: server.URL, CAFile: file}.Run(t.Context(), east), "caFile: open")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for want, content := range map[string][]byte{"": certificate, "holds no certificate": server.Certificate().Raw} {
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, HTTP{URL: server.URL, CAFile: file}.Run(t.Context(), east), want)
	}
}
