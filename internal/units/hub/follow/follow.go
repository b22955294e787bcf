// Package follow keeps a space in step with a Git branch. It may import document,
// term, and the hub's api, auth, catalog, outbound, units and rollouts.
//
// Each file is a unit. A commit changes the units whose files it has changed, all or
// none, and is rolled out once: so a rollback stays, until the branch moves on.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/auth"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/outbound"
	"github.com/lockstep-fleet/lockstep/internal/units"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
)

const defaultInterval = 60

// Service is safe for concurrent use.
type Service struct{ *rollouts.Service }

// Source says what to follow, and how.
type Source struct {
	URL             string `json:"url"`
	Branch          string `json:"branch,omitempty" doc:"By default, the repository's own."`
	Path            string `json:"path,omitempty" doc:"The folder to read."`
	IntervalSeconds int    `json:"intervalSeconds,omitzero"`
	Target          string `json:"target,omitempty" doc:"For new units."`
	Rollout         bool   `json:"rollout,omitzero" doc:"Roll out each commit, once its gates are open."`
	rollouts.Pacing
}

type Request struct {
	Source
	Password string `json:"password,omitempty" doc:"For HTTPS: a token, or USER:PASSWORD. It is stored encrypted."`
}

// Status is what a space's readers see.
type Status struct {
	Source
	Space string `json:"space"`
	// Commit is the last whose files became revisions.
	Commit    string    `json:"commit,omitempty"`
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	Error     string    `json:"error,omitempty"`
	// Pending lists the units that are yet to be rolled out, and Held says why.
	Pending []string `json:"pending,omitempty"`
	Held    string   `json:"held,omitempty"`
	// Removed lists the units whose files are gone. They keep their history until someone deletes them.
	Removed     []string `json:"removed,omitempty"`
	LastRollout string   `json:"lastRollout,omitempty"`
}

type stored struct {
	Status
	ID string `json:"id"`
	// Version changes with each write, so that slow work on an earlier one is dropped.
	Version  string `json:"version"`
	Password []byte `json:"password,omitempty"`
	ByAdmin  bool   `json:"byAdmin,omitzero"`
	// Rights are those that whoever set it had. They bound the targets that a commit reaches.
	Rights []api.Right `json:"rights,omitempty"`
	// Grant is that of whoever set it. It is nil for one of format 5 that has not been traced.
	Grant *auth.Grant `json:"grant,omitempty"`
	// Blobs holds, by unit, the ID of the file's content that it last took.
	Blobs map[string]string `json:"blobs,omitempty"`
	// Revisions holds, by pending unit, the revision that came from Git.
	Revisions map[string]int64 `json:"revisions,omitempty"`
	// Sent is by units' IDs.
	Sent map[string]sent `json:"sent,omitempty"`
	// redirected is set for the first reading of another repository, branch or folder.
	redirected bool
}

var table = &catalog.Table{Name: "follows", Key: 1, Columns: []string{"id", "tenant", "state"}}

// identity acts for whoever set the space to follow, who was then checked for the rights in it.
func (f *stored) identity(tenant string) *api.Identity {
	own := api.Right{Scope: f.Space, Verbs: []string{string(api.UnitRead), string(api.UnitApply)}}
	return &api.Identity{Name: actor, Tenant: tenant, Admin: f.ByAdmin, Rights: append(slices.Clip(f.Rights), own)}
}

// authorize refuses to act for someone whose access has ended.
func (f *stored) authorize(r *catalog.Reader, now time.Time) (err error) {
	if f.Grant == nil {
		f.Grant, err = auth.TraceGrant(r, r.Tenant, "space.follow", f.Space, now)
	}
	if err == nil {
		err = f.Grant.Check(r, now)
	}
	if errors.Is(err, auth.ErrLapsed) {
		return catalog.Conflict("%v; to go on, run `lockstep space follow %s URL` again, with the same flags", err, f.Space)
	}
	return err
}

// advise says how the follower comes by a right that it lacks.
func (f *stored) advise(err error) string {
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.GetStatus() == http.StatusForbidden {
		return catalog.Brief(fmt.Sprintf("%v; run `lockstep space follow %s URL` again with one, and with the same flags", err, f.Space))
	}
	return catalog.Brief(err.Error())
}

func read(r *catalog.Reader, space string) (*stored, error) {
	return catalog.One[stored](r, catalog.NotFound("space %s follows no branch; see `lockstep space follow --help`", space),
		`SELECT f.state FROM follows f JOIN spaces s ON s.id = f.id WHERE s.tenant = $1 AND s.name = $2`, r.Tenant, space)
}

func (s *Service) Routes(a *api.API) {
	const at = " /spaces/{name}/follow"
	r := catalog.Routes{API: a, Tag: "units"}
	catalog.Route(r, "follow-branch", "PUT"+at, "Make a space follow a Git branch, and read it now", s.start)
	catalog.Route(r, "get-follow", "GET"+at, "Say how far a space has followed", s.get)
	catalog.Route(r, "sync-follow", "POST"+at+"/sync", "Read the branch now", s.syncNow)
	catalog.Route(r, "unfollow-branch", "DELETE"+at, "Stop following; the units stay", s.stop)
}

var branchName = regexp.MustCompile(`^\w[\w./@+-]{0,250}$`)

func (r *Request) check(caller *api.Identity) error {
	r.Path, r.IntervalSeconds = strings.Trim(path.Clean("/"+r.Path), "/"), cmp.Or(r.IntervalSeconds, defaultInterval)
	// An admin's address may also be a folder or SSH, with the hub's own keys.
	if _, err := outbound.Check(r.URL, caller.Admin); err != nil &&
		(!caller.Admin || strings.HasPrefix(r.URL, "http") || r.URL == "" || r.URL[0] == '-') {
		return api.Invalid("url", "is refused: %v", err)
	} else if r.Branch != "" && !branchName.MatchString(r.Branch) {
		return api.Invalid("branch", "is not the name of a branch")
	} else if r.IntervalSeconds < 1 || r.IntervalSeconds > 86_400 {
		return api.Invalid("intervalSeconds", "must be from 1 to 86400")
	} else if r.Given() && !r.Rollout {
		return api.Invalid("waves", "are only for rollouts")
	}
	return cmp.Or(catalog.CheckLine("url", r.URL, 2000), catalog.CheckLine("path", r.Path, 500),
		catalog.CheckLine("password", r.Password, 4000), r.Validate())
}

func (s *Service) start(ctx context.Context, caller *api.Identity, in *catalog.SentTo[Request]) (Status, error) {
	r := &in.Body
	err := cmp.Or(caller.Require(api.SpaceManage, in.Name), caller.Require(api.UnitEdit, in.Name), units.RequireTargets(caller, r.Target))
	if err == nil && r.Rollout {
		err = caller.Require(api.UnitApply, in.Name)
	}
	if err != nil {
		return Status{}, err
	}
	view := s.View(ctx, caller.Tenant)
	space, err := view.Space(in.Name)
	if err != nil {
		return Status{}, err
	}
	if r.Rollout {
		if err := units.RequireTargetsOf(view, caller, space); err != nil {
			return Status{}, err
		}
	}
	if err := r.check(caller); err != nil {
		return Status{}, err
	}
	f := &stored{ID: space.ID, Status: Status{Source: r.Source, Space: space.Name}, ByAdmin: caller.Admin, Rights: caller.Rights,
		Grant: auth.GrantOf(caller, s.Now())}
	if old, err := read(view, space.Name); err == nil {
		f.Version, f.Blobs, f.Revisions = old.Version, old.Blobs, old.Revisions
		f.Sent, f.Removed, f.redirected = old.Sent, old.Removed, old.URL != f.URL || old.Branch != f.Branch || old.Path != f.Path
	}
	if r.Password != "" {
		if f.Password, err = s.Pack(f.ID, []byte(r.Password), true); err != nil {
			return Status{}, err
		}
	}
	// Nothing is stored unless the branch can be read.
	if err := s.pull(ctx, caller.Tenant, f, func(tx *catalog.Tx) error {
		return tx.Record(caller.Name, "space.follow", space.Name, r.URL)
	}); err != nil {
		return Status{}, err
	}
	err = s.deliver(ctx, caller.Tenant, f)
	return f.Status, err
}

func (s *Service) get(ctx context.Context, caller *api.Identity, in *catalog.Named) (Status, error) {
	if err := caller.Require(api.UnitRead, in.Name); err != nil {
		return Status{}, err
	}
	f, err := read(s.View(ctx, caller.Tenant), in.Name)
	return cmp.Or(f, &stored{}).Status, err
}

func (s *Service) syncNow(ctx context.Context, caller *api.Identity, in *catalog.Named) (Status, error) {
	if err := caller.Require(api.UnitEdit, in.Name); err != nil {
		return Status{}, err
	}
	for tries := 3; ; tries-- {
		f, err := read(s.View(ctx, caller.Tenant), in.Name)
		if err != nil {
			return Status{}, err
		} else if err = s.sync(ctx, caller.Tenant, f); err != errMoved || tries == 0 { //nolint:errorlint // It is never wrapped.
			return f.Status, err
		}
	}
}

func (s *Service) stop(ctx context.Context, caller *api.Identity, in *catalog.Named) (last Status, _ error) {
	if err := caller.Require(api.SpaceManage, in.Name); err != nil {
		return last, err
	}
	err := s.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		f, err := read(&tx.Reader, in.Name)
		if err != nil {
			return err
		}
		last = f.Status
		if err := tx.Exec([]string{`DELETE FROM follows WHERE id = $1`}, f.ID); err != nil {
			return err
		}
		return tx.Record(caller.Name, "space.unfollow", in.Name, f.URL)
	})
	return last, err
}

// Due gives work for each space whose branch is to be read, by its ID.
func (s *Service) Due(ctx context.Context) (map[string]func() error, error) {
	all, err := catalog.Across[stored](ctx, s.Catalog, `SELECT tenant, state FROM follows`)
	due := map[string]func() error{}
	for _, f := range slices.DeleteFunc(all, func(f catalog.Owned[stored]) bool {
		return s.Now().Sub(f.Row.CheckedAt) < time.Duration(f.Row.IntervalSeconds)*time.Second
	}) {
		due[f.Row.ID] = func() error { return s.sync(ctx, f.Tenant, f.Row) }
	}
	return due, err
}
