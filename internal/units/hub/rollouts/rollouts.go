// Package rollouts delivers sets of units in waves, all or nothing, by the coordinator
// of releases. It may import units, releases, deploy, worker, and the hub's api and catalog.
//
// The hub is the fleet's home, and its first member, which has no work of its own.
// Each unit is another member, whose steps are operations for its worker. Both the
// ledger and the members' records are rows of the hub's database, so the leader's
// term fences them all, and any later leader can carry a rollout on. The hub runs no
// check itself: each is an operation too.
package rollouts

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Service is safe for concurrent use.
type Service struct {
	*units.Service
	// Coordinate gives a new coordinator.
	Coordinate func(Fleet) releases.Coordinator
}

// Fleet is what a coordinator works on, under the names that it has for each.
type Fleet struct {
	Actor     string
	Members   []releases.Member
	ClusterOf map[string]string
	Checks    map[string][]releases.Check
}

// Status is how far a rollout has come.
type Status string

// The statuses. The last two are final. A rollout that is Committing or Reverting is
// decided, and some unit has yet to follow.
const (
	Planning   Status = "Planning"
	Running    Status = "Running"
	Waiting    Status = "Waiting"
	Committing Status = "Committing"
	Reverting  Status = "Reverting"
	Committed  Status = "Committed"
	Aborted    Status = "Aborted"
)

// Final reports a rollout that has let go of its units.
func (s Status) Final() bool { return s == Committed || s == Aborted }

// UnitRollout is one change to many units.
type UnitRollout struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Actor string `json:"actor"`
	// Person is who is behind the actor, for preventSelfApproval.
	Person string     `json:"person,omitempty"`
	Reason string     `json:"reason,omitempty"`
	Spaces []string   `json:"spaces"`
	Units  int        `json:"units"`
	Waves  []WaveSpec `json:"waves"`
	// WaveFile names the file of the waves, if they are a file's. They are then waves of targets, and not of units.
	WaveFile string `json:"waveFile,omitempty"`
	Tolerate int    `json:"tolerate,omitzero"`
	Hold     bool   `json:"hold,omitzero"`

	Adopt          bool `json:"adopt,omitzero"`
	OverrideFreeze bool `json:"overrideFreeze,omitzero"`
	TimeoutSeconds int  `json:"timeoutSeconds"`
	// RollsBack names the rollout that this one undoes.
	RollsBack string `json:"rollsBack,omitempty"`
	// AbortedBy is empty unless a person has aborted it.
	AbortedBy string `json:"abortedBy,omitempty"`
	// Supersedes names the rollouts that had some of a hotfix's units at its start. OvertakenBy is the hotfix that has aborted this one.
	Supersedes  []string `json:"supersedes,omitempty"`
	OvertakenBy string   `json:"overtakenBy,omitempty"`

	Status  Status `json:"status" enum:"Planning,Running,Waiting,Committing,Reverting,Committed,Aborted"`
	Message string `json:"message,omitempty"`
	// Failed names the units, or whole targets, whose failure has halted or aborted it.
	Failed []string `json:"failed,omitempty"`
	// LeftOut names the targets that it goes on without.
	LeftOut   []string            `json:"leftOut,omitempty"`
	Approvals []releases.Approval `json:"approvals,omitempty"`
	// Wave is the one that it has reached, until it is decided. Awaits says what holds it there.
	Wave     string            `json:"wave,omitempty"`
	Awaits   releases.StepKind `json:"awaits,omitempty" enum:"approval,paused,halted,window"`
	Warnings []string          `json:"warnings,omitempty"`
	// HookFailed names the units in which a hook failed once they were destroyed. That undoes nothing.
	HookFailed []string  `json:"hookFailed,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Parts is filled in only for an answer on one rollout.
	Parts []*Part `json:"parts,omitempty"`
	// Overtakes is filled in only for the answer to a hotfix's start.
	Overtakes []Overtaking `json:"overtakes,omitempty"`
}

// Part is one unit's share.
type Part struct {
	Position int    `json:"position"`
	Unit     string `json:"unit"`
	UnitID   string `json:"unitId"`
	Target   string `json:"target"`
	Wave     string `json:"wave"`
	// From was live before. A revision of 0 stands for nothing being live.
	From int64           `json:"from"`
	To   int64           `json:"to"`
	Undo worker.UndoType `json:"undo,omitempty"`
	// Linked is set if it needs another unit of the rollout, without which it cannot be planned.
	Linked bool `json:"linked,omitzero"`
	// Needs has the IDs of the units that go before it, in the rollout or not.
	Needs []string `json:"needs,omitempty"`

	// State is worked out for each answer.
	State releases.PartState `json:"state,omitempty"`
	Phase releases.Phase     `json:"phase,omitempty"`
	// Operation is the last that was queued for it, for the step Step.
	Step      string `json:"step,omitempty"`
	Operation string `json:"operation,omitempty"`
	// Touched is set once a worker may have begun to change it.
	Touched bool `json:"touched,omitzero"`
	// Tried is set if one has, in a stage that is over. Irreversible is set if no abort would undo that.
	Tried        bool `json:"tried,omitzero"`
	Irreversible bool `json:"irreversible,omitzero"`
	// Inherited has the overtaken rollouts that have changed it, until a stage of its own has taken their place.
	// Reverted counts the aborts that are done, if it needs several. TakenBy is the hotfix that has it now.
	Inherited []Ref  `json:"inherited,omitempty"`
	Reverted  int    `json:"reverted,omitzero"`
	TakenBy   string `json:"takenBy,omitempty"`
	// LeftOut says why the rollout has ended without it.
	LeftOut string `json:"leftOut,omitempty"`
	Message string `json:"message,omitempty"`
}

func (p *Part) settled() bool { return p.Phase == releases.Committed || p.Phase == releases.Aborted }

var (
	rolloutsTable = &catalog.Table{Name: "rollouts", Key: 1, Columns: []string{"id", "tenant", "name", "created_at", "unfinished", "state"}}
	partsTable    = &catalog.Table{Name: "rollout_parts", Key: 2, Columns: []string{"rollout_id", "position", "state"}}
	ledgersTable  = &catalog.Table{Name: "rollout_ledgers", Key: 1, Columns: []string{"id", "serial", "state"}}
)

func save(tx *catalog.Tx, r *UnitRollout) {
	tx.Put(rolloutsTable, r.ID, tx.Tenant, r.Name, r.CreatedAt.UnixMilli(), catalog.Flag(!r.Status.Final()), catalog.Encode(r))
	tx.Ring(catalog.BellLead)
}

func savePart(tx *catalog.Tx, r *UnitRollout, p *Part) {
	tx.Put(partsTable, r.ID, p.Position, catalog.Encode(p))
}

func saveLedger(tx *catalog.Tx, r *UnitRollout, ledger *releases.Ledger) error {
	text, err := json.Marshal(ledger, ledgerJSON)
	if err == nil {
		tx.Put(ledgersTable, r.ID, ledger.Serial, string(text))
	}
	return err
}

func read(view *catalog.Reader, name string) (*UnitRollout, error) {
	r, err := catalog.One[UnitRollout](view, catalog.NotFound("there is no rollout %s; see `lockstep rollout list`", name),
		`SELECT state FROM rollouts WHERE tenant = $1 AND name = $2`, view.Tenant, name)
	if err != nil {
		return nil, err
	}
	return r.migrated(), nil
}

// migrated fills in what format 5 had only in the message.
func (r *UnitRollout) migrated() *UnitRollout {
	r.AbortedBy = cmp.Or(r.AbortedBy, releases.AborterIn(r.Message))
	return r
}

// StatusOf is Committed for a rollout that was not made, since it had nothing to do.
func StatusOf(view *catalog.Reader, name string) (Status, error) {
	r, err := read(view, name)
	if catalog.Refusal(err) {
		return Committed, nil
	}
	return cmp.Or(r, &UnitRollout{}).Status, err
}

func readParts(view *catalog.Reader, r *UnitRollout) ([]*Part, error) {
	return catalog.All[Part](view, `SELECT state FROM rollout_parts WHERE rollout_id = $1 ORDER BY position`, r.ID)
}

// readLedger returns known if that is still the latest.
func readLedger(view *catalog.Reader, id string, known *releases.Ledger) (*releases.Ledger, error) {
	known = cmp.Or(known, &releases.Ledger{})
	found, err := catalog.Column[[]byte](view, `SELECT state FROM rollout_ledgers WHERE id = $1 AND serial <> $2`, id, known.Serial)
	if err != nil || len(found) == 0 {
		return known, err
	}
	ledger := &releases.Ledger{}
	return ledger, json.Unmarshal(found[0], ledger, ledgerJSON)
}

func (s *Service) Routes(a *api.API) {
	const one = "/rollouts/{name}"
	r := catalog.Routes{API: a, Tag: "rollouts"}
	catalog.Route(catalog.Routes{API: a, Tag: "rollouts", Large: true}, "start-rollout", "POST /rollouts",
		"Deliver units in waves, all or nothing",
		func(ctx context.Context, caller *api.Identity, in *catalog.Sent[Request]) (*UnitRollout, error) {
			return s.Start(ctx, caller, in.Body, nil)
		})
	catalog.Route(r, "list-rollouts", "GET /rollouts", "List the latest rollouts", s.list)
	catalog.Route(r, "get-rollout", "GET "+one, "Get a rollout, with its units", s.get)
	catalog.Route(r, "approve-rollout", "POST "+one+"/approve", "Let a wave start", s.approve)
	catalog.Route(r, "pause-rollout", "POST "+one+"/pause", "Start no more units", s.pause)
	catalog.Route(r, "resume-rollout", "POST "+one+"/resume", "Lift a pause, or try again after a halt", s.resume)
	catalog.Route(r, "abort-rollout", "POST "+one+"/abort", "End a rollout that is under way, and revert its units", s.abort)
	catalog.Route(r, "rollback-rollout", "POST "+one+"/rollback", "Undo a committed rollout, by another", s.rollback)
}

func (r *UnitRollout) allows(caller *api.Identity, verb api.Verb) error {
	for _, space := range r.Spaces {
		if err := caller.Require(verb, space); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) open(ctx context.Context, caller *api.Identity, name string, verb api.Verb) (*UnitRollout, error) {
	if !caller.CanSomewhere(verb) {
		return nil, caller.Require(verb, api.Everywhere)
	}
	r, err := read(s.View(ctx, caller.Tenant), name)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.allows(caller, verb), r.allows(caller, api.UnitRead)); err != nil || verb != api.UnitApply {
		return r, err
	}
	// To steer a rollout is to change its targets.
	parts, err := readParts(s.View(ctx, caller.Tenant), r)
	for i := 0; err == nil && i < len(parts); i++ {
		err = units.RequireTargets(caller, parts[i].Target)
	}
	return r, err
}

func (s *Service) get(ctx context.Context, caller *api.Identity, in *catalog.Named) (*UnitRollout, error) {
	r, err := s.open(ctx, caller, in.Name, api.UnitRead)
	if err != nil {
		return nil, err
	}
	return r, r.complete(s.View(ctx, caller.Tenant))
}

// maxListed is how many of a tenant's latest rollouts a list looks through.
const maxListed = 10_000

type listQuery struct {
	catalog.Scope
	Limit int `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// list counts only those that the caller may read, so that another team's cannot crowd them out.
func (s *Service) list(ctx context.Context, caller *api.Identity, in *listQuery) (list catalog.Items[*UnitRollout], err error) {
	if !caller.CanSomewhere(api.UnitRead) {
		return list, nil
	}
	err = s.View(ctx, caller.Tenant).Each(func(rows *sql.Rows) error {
		var state sql.RawBytes
		r := &UnitRollout{}
		if err := rows.Scan(&state); err != nil {
			return err
		} else if err := json.Unmarshal(state, r); err != nil {
			return err
		} else if r.allows(caller, api.UnitRead) == nil {
			list.Items = append(list.Items, r.migrated())
		}
		if len(list.Items) == in.Limit {
			return catalog.ErrStop
		}
		return nil
	}, `SELECT state FROM rollouts WHERE tenant = $1 ORDER BY unfinished DESC, created_at DESC LIMIT $2`, caller.Tenant, maxListed)
	if errors.Is(err, catalog.ErrStop) {
		err = nil
	}
	return list, err
}

var errEnded = errors.New("the rollout has ended")
