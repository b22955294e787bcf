package catalog

import (
	"slices"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/worker"
)

// Worker is a process that carries out operations, or its standby.
type Worker struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Meta
	// Online is set while it holds its lease, whose fencing token is Token.
	Online      bool      `json:"online"`
	Token       int32     `json:"fencingToken,omitzero"`
	Since       time.Time `json:"since,omitzero"`
	Holder      string    `json:"holder,omitempty"`
	Concurrency int       `json:"concurrency,omitzero"`
	// ReleaseProtocol is what it last announced, and zero if its clusters take no releases.
	ReleaseProtocol int `json:"releaseProtocol,omitzero"`
}

// Target is a place that one worker delivers units to.
type Target struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Worker   string `json:"worker"`
	WorkerID string `json:"workerId"`
	Meta
	// Bridges is empty once the worker no longer announces the target.
	Bridges []TargetBridge `json:"bridges"`
	// Params are laid over those of each bridge.
	Params map[string]string `json:"params,omitempty"`
	// Spaces limits whose units may go there. A name may end in *.
	Spaces []string `json:"spaces,omitempty"`
}

// TargetBridge is how a target takes one format.
type TargetBridge struct {
	Toolchain worker.ToolchainType `json:"toolchain"`
	Provider  worker.ProviderType  `json:"provider"`
	LiveState worker.ToolchainType `json:"liveStateType,omitempty"`
	Undo      worker.UndoType      `json:"undo,omitempty"`
	Params    map[string]any       `json:"params,omitempty"`
}

// Bridge says how the target takes a unit, or why it does not.
func (t *Target) Bridge(u *Unit) (*TargetBridge, error) {
	if len(t.Bridges) == 0 {
		return nil, Conflict("worker %s no longer has the target %s, which is that of %s", t.Worker, t.Name, u.Path())
	} else if i := slices.IndexFunc(t.Bridges, func(b TargetBridge) bool { return b.Toolchain == u.Toolchain }); i >= 0 {
		return &t.Bridges[i], nil
	}
	return nil, Conflict("%s is %s, which target %s does not take; see `lockstep target list`", u.Path(), u.Toolchain, t.Name)
}

// Admit refuses a unit that may not, or cannot, go to the target.
func (t *Target) Admit(u *Unit) error {
	if len(t.Spaces) > 0 && !slices.ContainsFunc(t.Spaces, func(pattern string) bool { return api.Matches(pattern, u.Space) }) {
		return Conflict("target %s takes no units of space %s", t.Name, u.Space)
	}
	_, err := t.Bridge(u)
	return err
}

var (
	workersTable = &Table{"workers", 1, []string{"id", "tenant", "name", "online", "token", "state"}}
	targetsTable = &Table{"targets", 1, []string{"id", "tenant", "name", "worker_id", "state"}}
)

// Worker refuses a name that the tenant does not have.
func (r *Reader) Worker(name string) (*Worker, error) {
	return One[Worker](r, NotFound("there is no worker %s; see `lockstep worker list`", name),
		`SELECT state FROM workers WHERE tenant = $1 AND name = $2`, r.Tenant, name)
}

// Workers returns them all, in the order of their names.
func (r *Reader) Workers() ([]*Worker, error) {
	return All[Worker](r, `SELECT state FROM workers WHERE tenant = $1 ORDER BY name`, r.Tenant)
}

// SaveWorker also wakes its stream.
func (tx *Tx) SaveWorker(w *Worker) {
	tx.Put(workersTable, w.ID, tx.Tenant, w.Name, Flag(w.Online), w.Token, Encode(w))
	tx.Ring(w.ID)
}

// NoTarget refuses a name that the tenant does not have.
func NoTarget(name string) error {
	return NotFound("there is no target %.253q; a target appears once its worker has connected; see `lockstep target list`", name)
}

// Target refuses a name that the tenant does not have.
func (r *Reader) Target(name string) (*Target, error) {
	if err := CheckLine("target", name, maxLabel); err != nil {
		return nil, err
	}
	return One[Target](r, NoTarget(name), `SELECT state FROM targets WHERE tenant = $1 AND name = $2`, r.Tenant, name)
}

// Targets returns those of the names that exist or, with no names, all.
func (r *Reader) Targets(names ...string) (map[string]*Target, error) {
	query := `SELECT state FROM targets WHERE tenant = $1`
	var targets []*Target
	var err error
	if len(names) == 0 {
		targets, err = All[Target](r, query, r.Tenant)
	} else {
		targets, err = among[Target](r, query+` AND name IN`, slices.Compact(slices.Sorted(slices.Values(names))))
	}
	return Index(targets, func(t *Target) string { return t.Name }), err
}

func (r *Reader) TargetsOf(w *Worker) ([]*Target, error) {
	return All[Target](r, `SELECT state FROM targets WHERE worker_id = $1`, w.ID)
}

func (tx *Tx) SaveTarget(t *Target) {
	tx.Put(targetsTable, t.ID, tx.Tenant, t.Name, t.WorkerID, Encode(t))
}
