package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/internal/hubclient/login"
)

// Client calls the hub within the process, with the visitor's own access token and in their tenant. It outlasts
// the visit. Once the hub begins to stop, it sends nothing more.
func (v *Visit) Client() *hubclient.Client {
	transport := inProcess{v.site.api, v.Tenant, v.site.draining}
	// The address is valid, and is never dialled.
	c, _ := hubclient.New([]string{"http://localhost"}, login.Fixed(v.session.Token), &http.Client{Transport: transport})
	return c
}

type inProcess struct {
	api      http.Handler
	tenant   string
	draining <-chan struct{}
}

// RoundTrip returns once the answer has its status, as the rest may be a stream.
func (t inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-t.draining:
		return nil, errors.New("the hub is stopping")
	default:
	}
	ctx, cancel := context.WithCancel(request.Context())
	served, query := request.Clone(ctx), request.URL.Query()
	query.Set("tenant", t.tenant)
	served.URL.RawQuery = query.Encode()
	if served.Body == nil {
		served.Body = http.NoBody
	}
	body, out := io.Pipe()
	w := &piped{Writer: out, header: http.Header{}, begun: make(chan *http.Response, 1)}
	context.AfterFunc(ctx, func() { _ = out.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer func() {
			// A server recovers for its handlers, and here there is none.
			if fault := recover(); fault != nil {
				w.WriteHeader(http.StatusInternalServerError)
				_ = out.CloseWithError(fmt.Errorf("the hub has a fault: %v", fault))
			}
			w.WriteHeader(http.StatusOK)
			_ = out.Close()
		}()
		t.api.ServeHTTP(w, served)
	}()
	select {
	case response := <-w.begun:
		response.Request, response.Body = request, closing{body, cancel}
		return response, nil
	case <-ctx.Done():
		cancel()
		return nil, context.Cause(ctx)
	}
}

// piped is the API's side of such a request.
type piped struct {
	io.Writer
	header http.Header
	once   sync.Once
	begun  chan *http.Response
}

func (p *piped) Header() http.Header { return p.header }

func (p *piped) WriteHeader(status int) {
	p.once.Do(func() {
		p.begun <- &http.Response{StatusCode: status, Status: http.StatusText(status), Header: p.header.Clone(), ContentLength: -1}
	})
}

func (p *piped) Write(data []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	return p.Writer.Write(data)
}

func (p *piped) Flush() { p.WriteHeader(http.StatusOK) }

// closing ends the request with its body.
type closing struct {
	io.Reader
	end context.CancelFunc
}

func (c closing) Close() error {
	c.end()
	return nil
}
