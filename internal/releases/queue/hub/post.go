package hub

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

// bodyTimeout allows for the largest blob on a slow link.
const bodyTimeout = 20 * time.Minute

// Binary is a request whose body is messages. It is read only once the caller is known to have a right.
type Binary struct {
	request *http.Request
	reply   http.ResponseWriter
}

// Resolve implements [huma.Resolver].
func (b *Binary) Resolve(ctx huma.Context) []error {
	b.request, b.reply = humago.Unwrap(ctx)
	return nil
}

// each takes up to total bytes, in messages of up to limit.
func (b *Binary) each(total int64, limit int, timeout time.Duration, do func(queue.Message) error) error {
	control := http.NewResponseController(b.reply)
	_ = control.SetReadDeadline(time.Now().Add(timeout))
	for body := bufio.NewReader(http.MaxBytesReader(b.reply, b.request.Body, total)); ; {
		m, err := queue.ReadMessage(body, limit)
		_, broken := errors.AsType[net.Error](err)
		switch {
		case errors.Is(err, io.EOF):
			_ = control.SetReadDeadline(time.Time{})
			return nil
		case broken:
			return api.Errorf(http.StatusRequestTimeout, "the request's body has not arrived")
		case err != nil:
			return api.Invalid("body", "is not a batch of messages of up to %d bytes in all: %v", total, err)
		}
		if err := do(m); err != nil {
			return err
		}
	}
}

// Batch is a request that posts messages.
type Batch struct {
	Binary
	Number   int64 `query:"batch" doc:"Higher than that of the batch before, or else it is a repeat."`
	Received int64 `query:"received" doc:"The position up to which the sender's own mailbox can be emptied."`
}

// post is a batch that waits for its transaction.
type post struct {
	caller           *api.Identity
	mailbox          string
	fromWorker       bool
	number, received int64
	// messages are sealed. dialings has what each Open asks for, by connection.
	messages []queue.Message
	dialings map[string]queue.Dialing
	size     int

	// refusal is for a mailbox that is gone.
	refusal error
	refused bool
	done    chan error
}

func (s *Service) post(ctx context.Context, in *Batch, p *post) error {
	p.number, p.received, p.dialings, p.done = in.Number, in.Received, map[string]queue.Dialing{}, make(chan error, 1)
	err := in.each(queue.MaxBatch, queue.MaxPart, time.Minute, func(m queue.Message) (err error) {
		switch {
		case !idPattern.MatchString(m.Conn) || len(p.messages) == queue.MaxBatchMessages:
			return api.Invalid("body", "may have %d messages, each with the name of a connection", queue.MaxBatchMessages)
		case m.Kind == queue.Open && !p.fromWorker:
			var d queue.Dialing
			if json.Unmarshal(m.Data, &d) != nil {
				return api.Invalid("body", "opens a connection without a target")
			}
			p.dialings[m.Conn], m.Data = d, nil
		case m.Kind == queue.Part || m.Kind == queue.Frame || m.Kind == queue.Close:
			m.Data, err = s.catalog.Pack(m.Conn, m.Data, true)
		default:
			return api.Invalid("body", "has a message of kind %d", m.Kind)
		}
		p.messages, p.size = append(p.messages, m), p.size+len(m.Data)
		return err
	})
	if err != nil {
		return err
	}
	s.submit(p)
	select {
	case err := <-p.done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type sessionBatch struct {
	InSession
	Batch
}

func (s *Service) postAsSession(ctx context.Context, caller *api.Identity, in *sessionBatch) (out none, _ error) {
	mailbox, err := in.mailbox(caller)
	if err != nil {
		return out, err
	}
	return out, s.post(ctx, &in.Batch, &post{caller: caller, mailbox: mailbox, refusal: errEnded})
}

type workerBatch struct {
	Tenure
	Batch
}

func (s *Service) postAsWorker(ctx context.Context, caller *api.Identity, in *workerBatch) (out none, _ error) {
	if err := caller.Require(api.WorkerConnect, in.Name); err != nil {
		return out, err
	}
	return out, s.post(ctx, &in.Batch, &post{caller: caller, mailbox: in.mailbox(caller), fromWorker: true, refusal: in.superseded()})
}
