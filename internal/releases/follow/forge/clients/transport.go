package clients

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

const (
	requestTimeout = 30 * time.Second
	maxResponse    = 32 << 20
	maxMessage     = 300
	// A rate limit lasts leastLimit if the forge does not say. GitHub's longest is mostLimit.
	leastLimit = time.Minute
	mostLimit  = time.Hour
)

// A transport carries every client's requests, so that all forges share one treatment of tokens, sizes and rate limits.
// Any answer but a success is a [forge.Error]. No redirect is therefore followed.
type transport struct {
	next  http.RoundTripper
	api   *url.URL
	token func(context.Context) (string, error)
	// rejected, if set, is told of a token that the forge does not take.
	rejected func()
	limited  atomic.Pointer[forge.Error]
}

func newTransport(next http.RoundTripper, api *url.URL, token func(context.Context) (string, error)) *transport {
	return &transport{next: next, api: api, token: token}
}

func (t *transport) client() *http.Client { return &http.Client{Transport: t, Timeout: requestTimeout} }

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != t.api.Scheme || r.URL.Host != t.api.Host {
		return nil, fmt.Errorf("the forge is at %s, and no other host gets its token", t.api.Host)
	} else if limit := t.limited.Load(); limit != nil && time.Now().Before(limit.Until) {
		return nil, limit
	}
	token, err := t.token(r.Context())
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("User-Agent", "lockstep")
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponse+1))
	_ = response.Body.Close()
	request := r.Method + " " + r.URL.Host + r.URL.EscapedPath()
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxResponse:
		return nil, &forge.Error{Code: response.StatusCode, Message: fmt.Sprintf("%s: the answer is over %d MiB", request, maxResponse>>20)}
	case response.StatusCode < http.StatusMultipleChoices:
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	case response.StatusCode == http.StatusUnauthorized && t.rejected != nil:
		t.rejected()
	}
	refusal := refusalOf(response, request, redact.Credentials(token).Text(messageIn(body)), time.Now())
	if !refusal.Until.IsZero() {
		t.limited.Store(refusal)
	}
	return nil, refusal
}

// messageIn leaves out a body that is not the API's own, such as a proxy's page.
func messageIn(body []byte) string {
	var answer struct{ Message, Error, Errors any }
	_ = json.Unmarshal(body, &answer)
	var parts []string
	for _, part := range []any{answer.Message, answer.Error, answer.Errors} {
		if part != nil {
			parts = append(parts, fmt.Sprint(part))
		}
	}
	return strings.Join(parts, " ")
}

func refusalOf(response *http.Response, request, message string, now time.Time) *forge.Error {
	code := response.StatusCode
	message = shorten(cmp.Or(message, http.StatusText(code)), maxMessage)
	e := &forge.Error{Code: code, Message: fmt.Sprintf("%s: %d %s", request, code, message)}
	wait, told := waitIn(response.Header, now)
	switch {
	case code == http.StatusTooManyRequests, told && (code == http.StatusForbidden || code == http.StatusServiceUnavailable),
		code == http.StatusForbidden && strings.Contains(message, "rate limit"):
		e.Until = now.Add(min(max(wait, time.Second), mostLimit))
		e.Message += "; it is left alone until " + e.Until.UTC().Format(time.TimeOnly+" MST")
	case code < http.StatusBadRequest:
		e.Message += "; a token follows no redirect, so give the repository's present address"
	case code == http.StatusUnauthorized:
		e.Message += "; replace the token or key"
	case code == http.StatusForbidden, code == http.StatusNotFound:
		e.Message += "; check the repository's name, and what the token or app may do there"
	}
	return e
}

// waitIn counts from the forge's own clock, which ours may differ from.
func waitIn(header http.Header, now time.Time) (_ time.Duration, told bool) {
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	} else if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return until.Sub(now), true
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		if reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64); err == nil && header.Get(prefix+"Remaining") == "0" {
			return time.Unix(reset, 0).Sub(now), true
		}
	}
	return leastLimit, false
}
