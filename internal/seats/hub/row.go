package hub

import (
	"fmt"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/seats"
	"github.com/lockstep-fleet/lockstep/internal/seats/platform"
)

const day = 24 * time.Hour

var (
	seatsTable = &catalog.Table{Name: "seats", Key: 1, Columns: []string{"id", "tenant", "org_id", "name", "token", "due", "state"}}
	specsTable = &catalog.Table{Name: "seat_specs", Key: 1, Columns: []string{"seat_id", "state"}}
)

// row is the state of a seat.
type row struct {
	ID   string `json:"id"`
	Org  string `json:"org"`
	Name string `json:"name"`
	// These repeat its spec. Sum is a digest of all of it.
	Revision string       `json:"revision"`
	Limits   seats.Limits `json:"limits"`
	Sum      string       `json:"sum"`

	Cluster string `json:"cluster"`
	// Credentials counts those that it has had. The last works if Credential names it.
	Credentials int64  `json:"credentials,omitzero"`
	Credential  string `json:"credential,omitempty"`
	// CredentialMakers are those of whoever asked for it. It ends with them.
	CredentialMakers []string `json:"credentialMakers,omitempty"`
	// Moves is in the name of its lease, so that after one nobody waits for the old to lapse.
	Moves int64 `json:"moves,omitzero"`
	// Token is that of the present tenure, or 0, and Highest that of the latest.
	Token   int32  `json:"token,omitzero"`
	Highest int32  `json:"highest,omitzero"`
	Running string `json:"running,omitempty"`
	Turn    *turn  `json:"turn,omitzero"`

	ActiveAt time.Time          `json:"activeAt,omitzero"`
	WokenAt  time.Time          `json:"wokenAt,omitzero"`
	Held     bool               `json:"held,omitzero"`
	Probe    platform.ProbeView `json:"probe,omitzero"`
	Turns    meter              `json:"turns,omitzero"`
	Cents    meter              `json:"cents,omitzero"`
	Pulls    meter              `json:"pulls,omitzero"`
	// Next is when each schedule is due, by its name and expression.
	Next map[string]time.Time `json:"next,omitempty"`

	Retiring  bool      `json:"retiring,omitzero"`
	RetiredAt time.Time `json:"retiredAt,omitzero"`
	// Unlisted is set once it has left the manifest, and Forgotten once its memory is gone.
	Unlisted  bool `json:"unlisted,omitzero"`
	Forgotten bool `json:"forgotten,omitzero"`
	// PurgeAt is when its memory goes, and then when the row does.
	PurgeAt time.Time `json:"purgeAt,omitzero"`
	// Heir is the name of the seat that adopts its memory when it retires.
	Heir string `json:"heir,omitempty"`
}

// turn is an open delivery.
type turn struct {
	ID      string    `json:"id"`
	Message string    `json:"message"`
	EndsAt  time.Time `json:"endsAt"`
	Calls   int64     `json:"calls,omitzero"`
	// Reports are digests of the keys of the latest calls of report_spend.
	Reports []string `json:"reports,omitempty"`
}

// meter counts within an hour or a day of UTC.
type meter struct {
	Since time.Time `json:"since"`
	Count int64     `json:"count"`
}

func (m meter) at(now time.Time, span time.Duration) int64 {
	// A hub whose clock is a little behind must not start the count again.
	if now.Truncate(span).After(m.Since) {
		return 0
	}
	return m.Count
}

func (m *meter) add(now time.Time, span time.Duration, count int64) {
	if start := now.Truncate(span); start.After(m.Since) {
		*m = meter{Since: start}
	}
	m.Count += count
}

func readRow(r *catalog.Reader, id string) (*row, error) {
	return catalog.One[row](r, catalog.NotFound("the seat has been deleted"), `SELECT state FROM seats WHERE id = $1 AND tenant = $2`,
		id, r.Tenant)
}

func (w *row) spec(r *catalog.Reader) (*seats.Seat, error) {
	return catalog.One[seats.Seat](r, catalog.NotFound("seat %s has been deleted", w.Name), `SELECT state FROM seat_specs WHERE seat_id = $1`,
		w.ID)
}

func (w *row) organization(r *catalog.Reader) (*Organization, error) {
	return catalog.One[Organization](r, catalog.NotFound("the organization of seat %s has been deleted", w.Name),
		`SELECT state FROM organizations WHERE id = $1`, w.Org)
}

func (w *row) lease() string { return fmt.Sprintf("%s.%d", w.ID, w.Moves) }

func (w *row) retired() bool { return !w.RetiredAt.IsZero() }

func (w *row) leaving() bool { return w.Retiring || w.retired() }

// present refuses a seat that is retiring or has retired.
func (w *row) present() error {
	if w.leaving() {
		return catalog.Conflict("seat %s has been retired; use another, or put it back in the manifest", w.Name)
	}
	return nil
}

// overspent and limited say which limit is used up.
func (w *row) overspent(now time.Time) string {
	if w.Cents.at(now, day) >= w.Limits.CentsPerDay {
		return fmt.Sprintf("centsPerDay (%d)", w.Limits.CentsPerDay)
	}
	return ""
}

func (w *row) limited(now time.Time) string {
	if over := w.overspent(now); over != "" || w.Turns.at(now, time.Hour) < int64(w.Limits.TurnsPerHour) {
		return over
	}
	return fmt.Sprintf("turnsPerHour (%d)", w.Limits.TurnsPerHour)
}

// due is when time alone will next change it, or 0.
func (w *row) due(now time.Time) (first int64) {
	consider := func(t time.Time) {
		if !t.IsZero() && (first == 0 || t.UnixMilli() < first) {
			first = t.UnixMilli()
		}
	}
	consider(w.PurgeAt)
	if w.Turn != nil {
		consider(w.Turn.EndsAt)
	} else if w.Retiring {
		consider(now)
	}
	if w.limited(now) != "" {
		consider(now.Truncate(time.Hour).Add(time.Hour))
	}
	for _, t := range w.Next {
		consider(t)
	}
	return first
}

// store is save for a change that no view shows.
func (w *row) store(tx *catalog.Tx) {
	tx.Put(seatsTable, w.ID, tx.Tenant, w.Org, w.Name, int64(w.Token), w.due(tx.Now), catalog.Encode(w))
}

func (w *row) save(tx *catalog.Tx) {
	w.store(tx)
	w.ring(tx)
}

// ring wakes its runtime, and those who watch its organization.
func (w *row) ring(tx *catalog.Tx) {
	tx.Ring(w.ID)
	tx.Ring(w.Org)
}
