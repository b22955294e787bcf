package simulated

import (
	"net/http"
	"net/http/httptest"
	"time"
)

// InProcess returns an endpoint with no listener, for a client in this process that has it as its transport.
func InProcess(name string, latency time.Duration) *Endpoint {
	return newEndpoint(name, latency, time.Now)
}

// RoundTrip needs no credentials.
func (e *Endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+e.token)
	answer := httptest.NewRecorder()
	e.ServeHTTP(answer, r)
	return answer.Result(), nil
}
