package clients

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

// inProcess is a network on which every host is one handler.
type inProcess http.HandlerFunc

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func clientOf(t *testing.T, kind Kind, h inProcess) *Client {
	site, err := Locate("https://git.example/acme/app.git", kind, "")
	if err != nil {
		t.Fatal(err)
	}
	c, err := New(Options{Site: site, Transport: h, Token: func(context.Context) (string, error) { return "sesame-123456", nil }})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		code                int
		headers, body, want string
		wait                time.Duration
	}{
		{307, "Location: https://elsewhere.example/", "", "follows no redirect", 0},
		{401, "", `{"message": "sesame-123456 is no token"}`, "is no token; replace", 0},
		{403, "X-RateLimit-Remaining: 9; X-RateLimit-Reset: 90", "<html>", "403 Forbidden; check", 0},
		{403, "X-RateLimit-Remaining: 0; X-RateLimit-Reset: 90; Date: Thu, 01 Jan 1970 00:00:10 GMT", "", "left alone", 80 * time.Second},
		{403, "", `{"message": "You have exceeded a secondary rate limit"}`, "left alone", time.Minute},
		{429, "Retry-After: 7", "Retry later", "left alone", 7 * time.Second},
		{429, "Retry-After: 999999", "", "left alone", time.Hour},
	} {
		for _, kind := range []Kind{GitHub, GitLab, Gitea} {
			synctest.Test(t, func(t *testing.T) {
				requests := 0
				client := clientOf(t, kind, func(w http.ResponseWriter, _ *http.Request) {
					requests++
					for header := range strings.SplitSeq(c.headers, "; ") {
						name, value, _ := strings.Cut(header, ": ")
						w.Header().Set(name, value)
					}
					w.WriteHeader(c.code)
					_, _ = io.WriteString(w, c.body)
				})
				_, err := client.Pulls(t.Context(), "main")
				if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "sesame") ||
					forge.Lasting(err) != (c.wait == 0) {
					t.Errorf("%s, %v: got %v", kind, c, err)
				}
				if c.wait > 0 {
					time.Sleep(c.wait - 1)
					_ = client.SetStatus(t.Context(), "abc", forge.Status{})
					time.Sleep(time.Nanosecond)
				}
				if _, _ = client.Pulls(t.Context(), "main"); requests != 2 {
					t.Errorf("%s, %v: got %d requests, want 2", kind, c, requests)
				}
			})
		}
	}
}

func TestDetectTellsAnOutageFromNoForge(t *testing.T) {
	code := http.StatusBadGateway
	client := clientOf(t, "", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(code)
		if code == http.StatusOK && r.URL.Path == "/api/v3/meta" {
			_, _ = io.WriteString(w, `{"installed_version": "3.19.0"}`)
		}
	})
	if _, err := client.Detect(t.Context()); err == nil || forge.Lasting(err) {
		t.Errorf("in an outage, got %v", err)
	}
	code = http.StatusUnauthorized
	if _, err := client.Detect(t.Context()); err == nil || errors.Is(err, ErrNoForge) {
		t.Errorf("with a token that has expired, got %v", err)
	}
	code = http.StatusNotFound
	if _, err := client.Detect(t.Context()); !errors.Is(err, ErrNoForge) {
		t.Errorf("of a plain server, got %v", err)
	}
	code = http.StatusOK
	if kind, err := client.Detect(t.Context()); kind != GitHub {
		t.Errorf("got %q, %v", kind, err)
	}
}

func TestAListingEnds(t *testing.T) {
	client := clientOf(t, GitHub, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `<https://git.example/?page=2>; rel="next"`)
		_, _ = io.WriteString(w, `[{"number": 1, "head": {"sha": "abc"}}]`)
	})
	if pulls, err := client.Pulls(t.Context(), "main"); len(pulls) != 1 {
		t.Errorf("got %v, %v", pulls, err)
	}
}
