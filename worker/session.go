package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/lockstep-fleet/lockstep/internal/hubclient"
	"github.com/lockstep-fleet/lockstep/lease"
)

var (
	errSuperseded = errors.New("the hub no longer knows this tenure")
	errCanceled   = errors.New("the operation was cancelled")
	errStopping   = errors.New("the worker is stopping")
)

// session receives the operations of one tenure.
type session struct {
	link   *link
	tenure *lease.Tenure
	holder string
	// work ends when operations must stop. They can report until the tenure ends.
	work context.Context
	jobs sync.WaitGroup

	mu      sync.Mutex
	running map[uuid.UUID]context.CancelCauseFunc
}

func (s *session) fenced(path string) string { return fmt.Sprint(path, "?token=", s.tenure.Token()) }

func (s *session) run(ctx context.Context) (err error) {
	work, stop := context.WithCancelCause(s.tenure.Context())
	s.work = work
	defer s.jobs.Wait()
	defer func() { stop(err) }()
	defer context.AfterFunc(ctx, func() { stop(errStopping) })()

	announced, err := s.announce()
	if err == nil {
		for _, warning := range announced.Warnings {
			s.link.log.Warn(warning)
		}
		s.link.log.Info("the worker is connected", "worker", s.link.Name, "targets", strings.Join(announced.Targets, ","))
	}
	// Operations go on while the stream is down, and the hub sends again those that it has given out.
	for pause := (hubclient.Backoff{Max: maxPause}); !hubclient.Refused(err) && work.Err() == nil; {
		err = s.link.hub.Stream(work, s.link.path(s.fenced("/events")), func(event string, data []byte) error {
			pause.Reset()
			return s.receive(event, data)
		})
		if !hubclient.Refused(err) {
			pause.Wait(work, err)
			// The hub may have come back as a newer one.
			if s.link.ServeReleases != nil && !announced.Releases {
				announced, err = s.announce()
			}
		}
	}
	if status := hubclient.Status(err); status == http.StatusConflict || status == http.StatusNotFound {
		return fmt.Errorf("%w: %w", errSuperseded, err)
	}
	return cmp.Or(context.Cause(work), err)
}

func (s *session) announce() (announced hubclient.Announced, _ error) {
	path := "/announce"
	if s.link.ServeReleases != nil {
		path = fmt.Sprint(path, "?releases=", s.link.ReleaseProtocol)
	}
	err := s.link.ask(s.work, path, hubclient.Announcement[WorkerInfo]{FencingToken: s.tenure.Token(), Holder: s.holder,
		Concurrency: cmp.Or(s.link.Concurrency, DefaultConcurrency), Info: s.link.info}, &announced, 0)
	if err == nil && announced.Releases && s.link.ServeReleases != nil {
		s.jobs.Go(func() { s.link.ServeReleases(s.work, s.tenure.Token()) })
	}
	return announced, err
}

func (s *session) receive(event string, data []byte) error {
	message := EventMessage{Event: event}
	switch event {
	case EventBridgeWorker:
		message.Data = &BridgeWorkerEventRequest{}
	case EventFunctionWorker:
		message.Data = &FunctionWorkerEventRequest{}
	case EventWorker:
		message.Data = &WorkerEventRequest{}
	default:
		return nil
	}
	if err := json.Unmarshal(data, message.Data); err != nil {
		return fmt.Errorf("read an event: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch request := message.Data.(type) {
	case *BridgeWorkerEventRequest:
		p := request.Payload
		s.start(ActionResult{QueuedOperationID: p.QueuedOperationID, UnitID: p.UnitID, SpaceID: p.SpaceID,
			ActionResultBaseMeta: ActionResultBaseMeta{Action: request.Action, RevisionNum: p.RevisionNum}}, func(j *job) error {
			return j.bridge(p)
		})
	case *FunctionWorkerEventRequest:
		r := request.Payload.InvocationRequest
		s.start(ActionResult{QueuedOperationID: request.Payload.QueuedOperationID, UnitID: r.UnitID, SpaceID: r.SpaceID,
			ActionResultBaseMeta: ActionResultBaseMeta{Action: request.Action, RevisionNum: r.RevisionNum}}, func(j *job) error {
			return j.function(r)
		})
	case *WorkerEventRequest:
		if cancel := s.running[request.Payload.QueuedOperationID]; request.Action == ActionCancel && cancel != nil {
			cancel(errCanceled)
		}
	}
	return nil
}

// start passes over an operation that is running already. It needs the lock.
func (s *session) start(subject ActionResult, do func(*job) error) {
	id := subject.QueuedOperationID
	if s.running[id] != nil {
		return
	}
	j := &job{session: s, subject: subject}
	j.ctx, j.cancel = context.WithCancelCause(s.work)
	s.running[id] = j.cancel
	s.jobs.Go(func() {
		j.run(do)
		j.cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, id)
	})
}
