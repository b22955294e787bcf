package forge

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func deliver(h *Webhook, body io.Reader, headers string) int {
	r, w := httptest.NewRequest(http.MethodPost, "/webhook", body), httptest.NewRecorder()
	for header := range strings.SplitSeq(headers, "; ") {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	h.ServeHTTP(w, r)
	return w.Code
}

func webhookWith(secret string) *Webhook {
	return NewWebhook(func() (string, error) { return secret, nil }, slog.New(slog.DiscardHandler))
}

// The signatures are openssl's.
func TestWebhook(t *testing.T) {
	const (
		signed   = "X-Hub-Signature-256: sha256=9288af31519fb10ea518c62c303396c38b77e7d2a1db3cc31e7bc2894e0bd786"
		standard = "Webhook-Id: 7; Webhook-Timestamp: 1700000000; Webhook-Signature: v1,old v1,xKRfvIALssKKN0JxFS6xTUXvusZDpXGBn3qdyh1HEcQ="
	)
	for _, c := range []struct {
		secret, body, headers string
		want                  int
	}{
		{"sesame", "{}", signed + "; X-GitHub-Event: push", 202},
		{"sesame", "{}", signed + "; X-Gitea-Event: pull_request", 202},
		{"sesame", "{}", signed + "; X-GitHub-Event: issue_comment", 204},
		{"sesame", "{ }", signed, 401},
		{"other", "{}", signed, 401},
		{"sesame", "{}", "X-GitHub-Event: push", 401},
		{"sesame", "{}", "X-Gitlab-Token: sesame; X-Gitlab-Event: Merge Request Hook", 202},
		{"sesame", "{}", "X-Gitlab-Token: sesam", 401},
		{"whsec_c2VzYW1l", "{}", standard, 202},
		{"whsec_c2VzYW1l", "{ }", standard, 401},
		{"", "{}", "X-Gitlab-Token: ", 403},
		{"sesame", strings.Repeat(" ", maxWebhook+1), "X-Gitlab-Token: sesame", 413},
	} {
		h := webhookWith(c.secret)
		if got := deliver(h, strings.NewReader(c.body), c.headers); got != c.want || (len(h.hints) == 1) != (got == 202) {
			t.Errorf("%q with the secret %q: got %d and %d hints, want %d", c.headers, c.secret, got, len(h.hints), c.want)
		}
	}
	if got := deliver(webhookWith("sesame"), rand.Reader, signed); got != 413 {
		t.Errorf("a body without end: got %d", got)
	}
}

func TestWebhookPacesAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := webhookWith("sesame")
		ctx, stop := context.WithCancel(t.Context())
		heard := make(chan time.Time, 1000)
		go h.Run(ctx, func() { heard <- time.Now() })
		start := time.Now()
		for range cap(heard) {
			deliver(h, nil, "X-Gitlab-Token: sesame")
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		stop()
		// The last delivery is not lost.
		if n := len(heard); n != hintBurst+1 || !(<-heard).Equal(start) {
			t.Errorf("heard %d times, want %d and the first at once", n, hintBurst+1)
		}
	})
}
