package webhooks

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/outbound"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/retry"
	"github.com/lockstep-fleet/lockstep/internal/signature"
)

const (
	sendTimeout = 10 * time.Second
	// A failure is tried again until the event is too old.
	maxAge = 24 * time.Hour
	batch  = 100
)

var backoff = retry.Backoff{First: time.Second, Max: 5 * time.Minute}

var clients = map[bool]*http.Client{true: outbound.Client(true, sendTimeout), false: outbound.Client(false, sendTimeout)}

// Due gives work for each webhook that has events to take, by its ID.
func (s *Service) Due(ctx context.Context) (map[string]func() error, error) {
	hooks, err := catalog.Across[stored](ctx, s.Catalog,
		`SELECT tenant, state FROM webhooks WHERE EXISTS (SELECT 1 FROM deliveries WHERE webhook_id = webhooks.id)`)
	due := map[string]func() error{}
	for _, w := range hooks {
		if !s.Now().Before(w.Row.RetryAt) {
			due[w.Row.ID] = func() error { return s.drain(ctx, w.Tenant, w.Row) }
		}
	}
	return due, err
}

type delivery struct {
	id   string
	body []byte
}

func (s *Service) drain(ctx context.Context, tenant string, w *stored) error {
	for {
		view := s.View(ctx, tenant)
		queue, err := store.All(ctx, s.DB.Read, func(rows *sql.Rows, d *delivery) error { return rows.Scan(&d.id, &d.body) },
			`SELECT id, body FROM deliveries WHERE webhook_id = $1 ORDER BY turn LIMIT $2`, w.ID, batch)
		if err != nil || len(queue) == 0 {
			return err
		}
		// After the queue was read, so that it has no event from after a revocation.
		failure := w.authorize(view, s.Now())
		sent := 0
		for ; failure == nil && sent < len(queue); sent++ {
			if failure = s.send(ctx, view, w, queue[sent]); failure != nil {
				break
			}
		}
		if err := s.Update(ctx, tenant, func(tx *catalog.Tx) error { return settle(tx, w, queue[:sent], failure) }); err != nil ||
			failure != nil {
			return err
		}
	}
}

func settle(tx *catalog.Tx, w *stored, sent []delivery, failure error) error {
	if now, err := read(&tx.Reader, w.Name); err != nil || now.ID != w.ID {
		return err
	}
	for _, d := range sent {
		w.Failures = 0
		if tx.Exec([]string{`DELETE FROM deliveries WHERE id = $1`}, d.id) != nil {
			return errors.New("an event that was sent cannot be marked so")
		}
	}
	w.Error, w.RetryAt = "", time.Time{}
	if failure != nil {
		w.Failures++
		w.Error, w.RetryAt = catalog.Brief(failure.Error()), tx.Now.Add(backoff.Pause(w.Failures))
	}
	w.save(tx)
	// A turn is the time in nanoseconds.
	return tx.Exec([]string{`DELETE FROM deliveries WHERE webhook_id = $1 AND turn < $2`}, w.ID, tx.Now.Add(-maxAge).UnixNano())
}

func (s *Service) send(ctx context.Context, view *catalog.Reader, w *stored, d delivery) error {
	address, addressErr := view.Unpack(w.ID, w.Sealed)
	key, keyErr := view.Unpack(w.ID, w.Key)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(address), bytes.NewReader(d.body))
	if err = cmp.Or(addressErr, keyErr, err); err != nil {
		return err
	}
	request.Header = signature.Header(key, d.id, s.Now(), d.body)
	response, err := clients[w.ByAdmin].Do(request)
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		return withAddress.Err
	} else if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
