package catalog

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/worker"
)

// Unit is a piece of configuration, without its data.
type Unit struct {
	ID    string `json:"id"`
	Space string `json:"space"`
	Name  string `json:"name"`
	// Toolchain and Secret never change. Secret says that every value is.
	Toolchain worker.ToolchainType `json:"toolchain"`
	Secret    bool                 `json:"secret,omitzero"`
	// HasSensitive is set once a revision has had [Revision.Sensitive] values.
	HasSensitive bool `json:"hasSensitive,omitzero"`
	Meta
	Target    string    `json:"target,omitempty"`
	CreatedAt time.Time `json:"createdAt"`

	// The head is the newest revision. The last applied may have failed. The live one
	// is in place, and was healthy.
	HeadRevisionNum        int64 `json:"headRevisionNum"`
	LastAppliedRevisionNum int64 `json:"lastAppliedRevisionNum"`
	LiveRevisionNum        int64 `json:"liveRevisionNum"`
	// Blocked says why the head may not be applied, and ApprovedBy who has approved it.
	Blocked    []string `json:"blocked,omitempty"`
	ApprovedBy []string `json:"approvedBy,omitempty"`
	// Unapproved says, of a head that is blocked, whether that is for want of approvals. Format 5 has none.
	Unapproved *bool `json:"unapproved,omitempty"`

	Upstream  *Upstream  `json:"upstream,omitempty"`
	Proposals []Proposal `json:"proposals,omitempty"`
	// Proposed counts the proposals there have been, and Operations the operations.
	Proposed   int64 `json:"proposed,omitzero"`
	Operations int64 `json:"operations,omitzero"`
	// Last is the latest operation that changes the target.
	Last *Outcome `json:"lastOperation,omitempty"`
	// Drift says how the target differed when it was last compared.
	Drift    string    `json:"drift,omitempty"`
	DriftDue time.Time `json:"driftDue,omitzero"`
	// Rollout names the one that has the unit to itself.
	Rollout string `json:"rollout,omitempty"`
	// Behind is set from the commit of a rollout that has gone on without it, until its worker has tried to catch up.
	Behind *CatchUp `json:"behind,omitempty"`
	// Imported lets the next apply adopt what exists.
	Imported bool `json:"imported,omitzero"`
	// Delivered is set while a bridge may have records of it.
	Delivered bool `json:"delivered,omitzero"`
	// Removed is set while the head is a [Revision.Removal].
	Removed bool `json:"removed,omitzero"`
	// Slug is the name by which its target knows it, if it has been renamed since it got there.
	Slug string `json:"slug,omitempty"`
	// Peers has the IDs of the units to or from whose files objects have moved. It may take objects from them.
	Peers []string `json:"peers,omitempty"`
	// Deleted is set while it waits for its Finalize.
	Deleted bool `json:"deleted,omitzero"`
}

// Upstream is the revision that a clone has last taken in.
type Upstream struct {
	ID          string `json:"id"`
	Unit        string `json:"unit"`
	RevisionNum int64  `json:"revisionNum"`
}

// CatchUp is the operation that brings a unit to a committed revision, or destroys it for 0.
type CatchUp struct {
	Rollout     string `json:"rollout"`
	RevisionNum int64  `json:"revisionNum"`
	Operation   string `json:"operation"`
}

// Due is the revision that is live, or will be once the unit has caught up.
func (u *Unit) Due() int64 {
	if u.Behind != nil {
		return u.Behind.RevisionNum
	}
	return u.LiveRevisionNum
}

// Proposal is an edit that waits for someone who may make it.
type Proposal struct {
	Number       int64     `json:"number"`
	Base         int64     `json:"baseRevisionNum"`
	Author       string    `json:"author"`
	AuthorPerson string    `json:"authorPerson,omitempty"`
	Reason       string    `json:"reason,omitempty"`
	CreatedAt    time.Time `json:"createdAt"`
}

// Path is SPACE/UNIT.
func (u *Unit) Path() string { return u.Space + "/" + u.Name }

// State says in a few words how the unit stands.
func (u *Unit) State() string {
	switch last := u.Last; {
	case u.Rollout != "":
		return "in rollout " + u.Rollout
	case u.Behind != nil:
		return "behind"
	case last != nil && last.Status != worker.ActionStatusCompleted:
		return strings.ToLower(fmt.Sprint(last.Action, " ", last.Status))
	case u.Drift != "":
		return "drifted"
	case u.Removed && u.LiveRevisionNum == 0:
		return "removed"
	case u.LiveRevisionNum == u.HeadRevisionNum:
		return "live"
	case len(u.Blocked) > 0:
		return "blocked"
	case u.LiveRevisionNum > 0:
		return "edited"
	}
	return "not applied"
}

// AwaitsApproval reports a head that is blocked for want of approvals.
func (u *Unit) AwaitsApproval() bool {
	if u.Unapproved == nil {
		return slices.ContainsFunc(u.Blocked, func(reason string) bool { return strings.Contains(reason, " approvals; ") })
	}
	return *u.Unapproved
}

// HeadIsLive reports whether a rollout would have nothing to do.
func (u *Unit) HeadIsLive() bool {
	return u.LiveRevisionNum == u.HeadRevisionNum || u.Removed && u.LiveRevisionNum == 0
}

// Forget clears what is known of the unit's stay on its target.
func (u *Unit) Forget() {
	u.LastAppliedRevisionNum, u.LiveRevisionNum, u.Last, u.Drift, u.Imported, u.Delivered = 0, 0, nil, "", false, false
	u.Behind = nil
}

var (
	unitsTable     = &Table{"units", 1, []string{"id", "tenant", "path", "target", "head", "live", "drift_due", "state"}}
	unitBlobsTable = &Table{"unit_blobs", 2, []string{"unit_id", "name", "data"}}
)

// deletedMark starts the path of a deleted unit, which frees its name, and sorts
// before every other.
const deletedMark = "!"

// SaveUnit writes a unit that this transaction has read or made.
func (tx *Tx) SaveUnit(u *Unit) {
	path, due := u.Path(), int64(0)
	if u.Deleted {
		path = deletedMark + u.ID
	} else if u.LiveRevisionNum > 0 && !u.DriftDue.IsZero() {
		due = u.DriftDue.UnixMilli()
	}
	tx.Put(unitsTable, u.ID, tx.Tenant, path, u.Target, u.HeadRevisionNum, u.LiveRevisionNum, due, Encode(u))
}

// NoUnit refuses a path that the tenant does not have.
func NoUnit(path string) error {
	return NotFound("there is no unit %s; see `lockstep unit list`", path)
}

// Unit refuses a path that the tenant does not have.
func (r *Reader) Unit(path string) (*Unit, error) {
	return One[Unit](r, NoUnit(path), `SELECT state FROM units WHERE tenant = $1 AND path = $2`, r.Tenant, path)
}

// UnitsAt returns those of the paths that exist.
func (r *Reader) UnitsAt(paths ...string) (map[string]*Unit, error) {
	units, err := among[Unit](r, `SELECT state FROM units WHERE tenant = $1 AND path IN`, paths)
	return Index(units, (*Unit).Path), err
}

// UnitsByID returns those that exist, even if they are being deleted.
func (r *Reader) UnitsByID(ids ...string) (map[string]*Unit, error) {
	// The concatenation keeps SQLite from walking the tenant's index.
	units, err := among[Unit](r, `SELECT state FROM units WHERE tenant || '' = $1 AND id IN`, ids)
	return Index(units, func(u *Unit) string { return u.ID }), err
}

// UnitsOn returns the units of a target, even those that are being deleted.
func (r *Reader) UnitsOn(target string) ([]*Unit, error) {
	return All[Unit](r, `SELECT state FROM units WHERE tenant = $1 AND target = $2`, r.Tenant, target)
}

func (r *Reader) UnitsIn(s *Space) ([]*Unit, error) {
	return All[Unit](r, `SELECT state FROM units WHERE tenant = $1 AND path > $2 AND path < $3 ORDER BY path`, r.Tenant, s.Name+"/",
		s.Name+"/~")
}

// Scan says which units to visit.
type Scan struct {
	// Prefix and After limit the paths.
	Prefix, After string
	// Content brings that of the head or, with Live, of the live revision. Live
	// passes over the units that have none.
	Content, Live bool
}

// ErrStop ends a scan without an error.
var ErrStop = errors.New("the scan is over")

const scanPage = 500

// ScanUnits visits units in the order of their paths. The content is a JSON array of
// resources, and lasts only for the call. A page at a time frees the connection
// for others.
func (r *Reader) ScanUnits(s Scan, visit func(u *Unit, content []byte) error) error {
	revision, content := "head", "''"
	if s.Live {
		revision = "live"
	}
	if s.Content {
		content = `(SELECT content FROM revisions WHERE unit_id = id AND number = ` + revision + `)`
	}
	query := `SELECT state, ` + content + ` FROM units WHERE tenant = $1 AND path > $2 AND path < $3 AND ` + revision +
		` > 0 ORDER BY path LIMIT $4`
	for after, count := max(s.After, s.Prefix, deletedMark+"~"), scanPage; count == scanPage; {
		count = 0
		if err := r.Each(func(rows *sql.Rows) error {
			var state, content sql.RawBytes
			u := &Unit{}
			if err := rows.Scan(&state, &content); err != nil {
				return err
			} else if err := json.Unmarshal(state, u); err != nil {
				return err
			}
			after, count = u.Path(), count+1
			return visit(u, content)
		}, query, r.Tenant, after, s.Prefix+"~", scanPage); errors.Is(err, ErrStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// The names of a unit's blobs, beside its proposals'.
const (
	BlobLiveData  = "live-data"
	BlobLiveState = "live-state"
	// BlobDrift is the target's data as the last comparison found it. It counts only while the unit has drift.
	BlobDrift = "drift"
)

// UnitBlob is empty if there is none.
func (r *Reader) UnitBlob(u *Unit, name string) ([]byte, error) {
	data, err := r.blob(`SELECT data FROM unit_blobs WHERE unit_id = $1 AND name = $2`, u.ID, name)
	return data, unreadable(u, err)
}

// SaveUnitBlob removes one that is empty.
func (tx *Tx) SaveUnitBlob(u *Unit, name string, data []byte) error {
	if len(data) == 0 {
		return tx.Exec([]string{`DELETE FROM unit_blobs WHERE unit_id = $1 AND name = $2`}, u.ID, name)
	}
	return tx.saveBlob(unitBlobsTable, u.ID, name, data)
}

// ResealBlobs seals those that were stored while the hub had no key.
func (tx *Tx) ResealBlobs(u *Unit) error {
	names, err := Column[string](&tx.Reader, `SELECT name FROM unit_blobs WHERE unit_id = $1`, u.ID)
	for i := 0; err == nil && i < len(names); i++ {
		var data []byte
		if data, err = tx.UnitBlob(u, names[i]); err == nil {
			err = tx.SaveUnitBlob(u, names[i], data)
		}
	}
	return err
}

func (r *Reader) blob(query, owner, name string) ([]byte, error) {
	blobs, err := Column[[]byte](r, query, owner, name)
	if err != nil || len(blobs) == 0 {
		return nil, err
	}
	return r.Unpack(owner, blobs[0])
}

// saveBlob seals whenever it can, since the hub cannot tell what a bridge puts there.
func (tx *Tx) saveBlob(t *Table, owner, name string, data []byte) error {
	blob, err := tx.keys.Pack(owner, data, tx.keys.Any())
	tx.Put(t, owner, name, blob)
	return err
}

// Purge removes a unit with all that is its own. Its last operation stays for
// whoever waits on it, until it is swept.
func (tx *Tx) Purge(u *Unit) error {
	return tx.Exec([]string{`DELETE FROM units WHERE id = $1`, `DELETE FROM revisions WHERE unit_id = $1`,
		`DELETE FROM unit_blobs WHERE unit_id = $1`, `DELETE FROM operation_blobs WHERE id IN (SELECT id FROM operations WHERE unit_id = $1)`},
		u.ID)
}
