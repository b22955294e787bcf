package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/releases"
)

// A ledger has the second format only while its rollout prevents self-approval,
// which a reader of the first would ignore, and drop with its next swap.
const (
	plainLedgerFormat   = 1
	guardedLedgerFormat = 2
)

func formatOf(ledger *releases.Ledger) int {
	guarded := func(w releases.Wave) bool { return w.PreventSelfApproval }
	if pending := ledger.Pending(); pending != nil && slices.ContainsFunc(pending.Rollout.Waves, guarded) {
		return guardedLedgerFormat
	}
	return plainLedgerFormat
}

// Home is a [releases.Home] in one Secret, beside the head. It is apart from the
// head because anyone may swap it, without the lock.
type Home struct {
	client *client.Client
	target client.Target
	name   string
	// garbled is set while the ledger that was last read is damaged.
	garbled atomic.Pointer[garbledLedger]
}

type garbledLedger struct {
	cause error
	data  []byte
}

// Damage says what is wrong with the ledger that was last read, or is nil.
func (h *Home) Damage() error {
	if garbled := h.garbled.Load(); garbled != nil {
		return garbled.cause
	}
	return nil
}

// NewHome sends no request.
func NewHome(c *client.Client, namespace, name string) *Home {
	return &Home{client: c, target: client.Secrets.At(namespace, homeName(name)), name: name}
}

func homeName(release string) string { return "lockstep-fleet." + release }

func versionOf(meta metadata) string { return meta.UID + " " + meta.ResourceVersion }

// Load implements [releases.Home]. A damaged ledger reads as an empty one, as a deleted
// one does: it knows of no decision, so none is guessed.
func (h *Home) Load(ctx context.Context, known *releases.Ledger) (*releases.Ledger, error) {
	raw, err := h.client.Get(ctx, h.target)
	if err != nil || raw == nil {
		return &releases.Ledger{}, err
	}
	what := "Secret " + h.target.Namespace + "/" + h.target.Name
	var stored secret
	if err := json.Unmarshal(raw, &stored); err != nil {
		return nil, fmt.Errorf("read %s: %w", what, err)
	}
	ledger := &releases.Ledger{Version: versionOf(stored.Metadata)}
	if known != nil && known.Version == ledger.Version {
		return known, nil
	}
	err = parseLedger(what, stored, ledger)
	if errors.Is(err, ErrDamaged) {
		h.garbled.Store(&garbledLedger{err, stored.Data["ledger"]})
		return &releases.Ledger{Version: ledger.Version}, nil
	} else if err != nil {
		return nil, err
	}
	h.garbled.Store(nil)
	return ledger, nil
}

func parseLedger(what string, stored secret, ledger *releases.Ledger) error {
	version, _ := strconv.Atoi(string(stored.Data["format"]))
	if err := checkFormat(what, version, guardedLedgerFormat); err != nil {
		return err
	}
	plain, err := decompressor().DecodeAll(stored.Data["ledger"], nil)
	if err == nil {
		err = json.Unmarshal(plain, ledger)
	}
	if slices.ContainsFunc(ledger.Revisions, func(r *releases.Revision) bool {
		return r == nil || (r.Rollout != nil) != (r.Status == releases.StatusPending)
	}) {
		err = errors.New("a revision has the wrong shape")
	}
	if err != nil {
		return fmt.Errorf("%s %w: %w", what, ErrDamaged, err)
	}
	for _, r := range ledger.Revisions {
		if r.Operation == "" {
			r.Operation, r.RollbackTo = describedOperation(r.Description)
		}
	}
	readChecks(stored.Data, ledger)
	return nil
}

// Swap implements [releases.Home].
func (h *Home) Swap(ctx context.Context, ledger *releases.Ledger) error {
	plain, err := json.Marshal(ledger)
	if err != nil {
		return err
	}
	packed := compressor().EncodeAll(plain, nil)
	var was metadata
	was.UID, was.ResourceVersion, _ = strings.Cut(ledger.Version, " ")
	data := map[string][]byte{"format": []byte(strconv.Itoa(formatOf(ledger))), "ledger": packed}
	writeChecks(data, ledger)
	if garbled := h.garbled.Load(); garbled != nil && was.UID != "" {
		data[keyDamaged] = garbled.data[:min(len(garbled.data), maxSetAside)]
	}
	written, err := swapSecret(ctx, h.client, h.target, h.name, "fleet", was, data)
	if raced(h.target, err) {
		return fmt.Errorf("%w: %w", releases.ErrConflict, err)
	} else if err != nil {
		return err
	}
	ledger.Version = versionOf(written)
	h.garbled.Store(nil)
	return nil
}
