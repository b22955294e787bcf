package hub

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

// framesAtOnce bounds what a stream holds in memory, with [queue.MaxPart].
const framesAtOnce = 16

// Reading is a request for a mailbox's stream.
type Reading struct {
	Received int64 `query:"received" doc:"The position after which to begin."`
}

// feed is one stream. While it is idle, it asks the database nothing.
type feed struct {
	service  *Service
	view     *catalog.Reader
	mailbox  string
	position int64
	// workerID is set for a worker, which also hears of its orders.
	workerID string
	token    int32

	events *api.Events
	epoch  int64
}

type sessionReading struct {
	InSession
	Reading
}

func (s *Service) streamToSession(ctx context.Context, in *sessionReading) (*huma.StreamResponse, error) {
	caller, err := in.Caller(ctx)
	if err != nil {
		return nil, err
	}
	f := &feed{service: s, view: s.catalog.View(ctx, caller.Tenant), position: in.Received}
	if _, f.mailbox, err = in.session(f.view, caller, releases.AccessRead); err != nil {
		return nil, err
	}
	return f.response(ctx), nil
}

type workerReading struct {
	Tenure
	Reading
}

func (s *Service) streamToWorker(ctx context.Context, in *workerReading) (*huma.StreamResponse, error) {
	caller, err := in.Caller(ctx)
	if err != nil {
		return nil, err
	}
	f := &feed{service: s, view: s.catalog.View(ctx, caller.Tenant), mailbox: in.mailbox(caller), position: in.Received, token: in.Token}
	w, err := in.worker(f.view, caller)
	if err != nil {
		return nil, err
	}
	f.workerID = w.ID
	return f.response(ctx), nil
}

func (f *feed) response(ctx context.Context) *huma.StreamResponse {
	return api.Binary(func(events *api.Events) {
		f.events = events
		if err := f.follow(ctx); err != nil && ctx.Err() == nil && events.Flush() == nil {
			f.service.log.Warn("a stream of the queue has ended", "error", err)
		}
	})
}

func (f *feed) follow(ctx context.Context) error {
	c := f.service.catalog
	frames, stop := c.Bell(f.mailbox)
	defer stop()
	var orders <-chan struct{}
	steps := []func() error{f.sendEpoch, f.sendFrames}
	if f.workerID != "" {
		var stop func()
		orders, stop = c.Bell(ordersBell(f.workerID))
		defer stop()
		steps = append(steps, f.sendDue)
	}
	ticker := time.NewTicker(api.KeepAlive)
	defer ticker.Stop()
	for {
		for _, step := range append(steps, f.events.Flush) {
			if err := step(); err != nil {
				return err
			}
		}
		select {
		case <-frames:
			steps = append(steps[:0], f.sendFrames)
		case <-orders:
			steps = append(steps[:0], f.sendDue)
		case <-ticker.C:
			steps = append(steps[:0], f.sendEpoch)
		case <-c.Draining():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *feed) sendEpoch() error {
	f.epoch = f.service.catalog.DB.Skipped()
	return f.events.Write(queue.Message{Kind: queue.Epoch, Position: f.epoch}.Append(nil))
}

func (f *feed) sendFrames() error {
	for count := framesAtOnce; count == framesAtOnce; {
		var out []byte
		count = 0
		err := f.view.Each(func(rows *sql.Rows) error {
			var m queue.Message
			var sealed sql.RawBytes
			err := rows.Scan(&m.Position, &m.Conn, &m.Kind, &sealed)
			if err != nil {
				return err
			}
			if m.Data, err = f.view.Unpack(m.Conn, sealed); err != nil {
				m.Kind, m.Data = queue.Close, []byte("the hub cannot read a message: "+err.Error())
			}
			out, f.position, count = m.Append(out), m.Position, count+1
			return nil
		}, `SELECT position, conn, kind, data FROM release_frames WHERE mailbox = $1 AND position > $2
			AND ($3 = '' OR EXISTS (SELECT 1 FROM workers WHERE id = $3 AND online = 1 AND token = $4)) ORDER BY position LIMIT `+
			strconv.Itoa(framesAtOnce), f.mailbox, f.position, f.workerID, f.token)
		// What comes after a gap must not be taken for what was next.
		if err == nil && f.epoch != f.service.catalog.DB.Skipped() {
			err = f.sendEpoch()
		}
		if err != nil {
			return err
		} else if err := f.events.Write(out); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) sendDue() error {
	var topics []queue.Topic
	err := f.view.Each(func(rows *sql.Rows) error {
		var topic queue.Topic
		err := rows.Scan(&topic.Target, &topic.Subject, &topic.Records)
		topics = append(topics, topic)
		return err
	}, `SELECT DISTINCT target, subject, kind = $2 FROM release_orders WHERE worker_id = $1 AND status = $3
		AND EXISTS (SELECT 1 FROM workers WHERE id = $1 AND online = 1 AND token = $4)`,
		f.workerID, string(queue.KindRecord), string(queue.Pending), f.token)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(topics, 1000) {
		if err := f.events.Write(queue.Message{Kind: queue.Due, Data: []byte(catalog.Encode(some))}.Append(nil)); err != nil {
			return err
		}
	}
	return nil
}
