package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// maxCalls bounds those under way on one connection. A stack has up to 500 releases in a cluster.
const maxCalls = 2048

// Server is the answering end of a connection.
type Server struct {
	wire
	access   releases.Access
	handlers map[string]handler
}

type handler func(context.Context, json.RawMessage) (any, error)

// NewServer answers the calls that need no more than that access.
func NewServer(conn releases.Conn, access releases.Access) *Server {
	return &Server{wire: wire{conn: conn}, access: access, handlers: map[string]handler{}}
}

// Handle must come before Serve. Neither the result nor the error may hold a secret.
func (call Call[In, Out]) Handle(s *Server, do func(context.Context, In) (Out, error)) {
	s.handlers[call.Name] = func(ctx context.Context, body json.RawMessage) (any, error) {
		var in In
		if s.access < call.Access {
			return nil, fmt.Errorf("the hub has not admitted this session to the step %s", call.Name)
		} else if err := Decode(body, &in); err != nil {
			return nil, fmt.Errorf("the worker cannot read the step %s: %w", call.Name, err)
		}
		return do(ctx, in)
	}
}

// Notify sends a notice, soon, and before any later reply.
func (s *Server) Notify(name string, value any) {
	if body, err := json.Marshal(value); err == nil {
		_ = s.send(message{Name: name, Body: body}, noticeLinger)
	}
}

// Serve returns once the connection has ended, and every call has.
func (s *Server) Serve(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	var cancels sync.Map
	room := make(chan struct{}, maxCalls)
	stop(s.read(ctx, func(m message) {
		if m.Cancel != nil {
			if cancel, ok := cancels.Load(m.ID); ok {
				cancel.(context.CancelCauseFunc)(m.Cancel.Err())
			}
			return
		}
		select {
		case room <- struct{}{}:
		default:
			s.reply(m.ID, nil, fmt.Errorf("a worker takes %d steps at once", maxCalls))
			return
		}
		own, cancel := context.WithCancelCause(ctx)
		cancels.Store(m.ID, cancel)
		running.Go(func() {
			result, err := s.answer(own, m)
			cancels.Delete(m.ID)
			cancel(nil)
			<-room
			// A step that a stopping worker has cut short has not failed, and its next process can take it again.
			if ctx.Err() == nil {
				s.reply(m.ID, result, err)
			}
		})
	}))
}

func (s *Server) answer(ctx context.Context, m message) (_ any, err error) {
	// One session must not end a worker that serves others. The panic's value could quote a secret.
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("the worker has failed in the step %.40q", m.Name)
		}
	}()
	handle := s.handlers[m.Name]
	if handle == nil {
		return nil, fmt.Errorf("its worker is too old for the step %.40q; upgrade it", m.Name)
	}
	return handle(ctx, m.Body)
}

func (s *Server) reply(id int64, result any, failure error) {
	body, err := json.Marshal(result)
	if err == nil {
		err = s.send(message{ID: id, Body: body, Error: ErrorOf(failure)}, linger)
	}
	if err != nil {
		_ = s.send(message{ID: id, Error: ErrorOf(err)}, linger)
	}
}
