package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/units/hub/rollouts"
)

// sent is a revision from Git whose rollout is not known to have committed.
type sent struct {
	Revision int64  `json:"revision"`
	Rollout  string `json:"rollout"`
}

// deliver starts a rollout of the pending units, and of those whose last one was aborted: the commit that mends
// a file must bring what came with it. It leaves out a unit that someone has edited since, as no commit vouches for that.
func (s *Service) deliver(ctx context.Context, tenant string, f *stored) error {
	if len(f.Pending) == 0 {
		return nil
	}
	view, done := s.View(ctx, tenant), *f
	request := rollouts.Request{Pacing: f.Pacing, SkipEmptyWaves: true, Reason: "commit " + f.Commit[:12],
		Name: fmt.Sprintf("git-%.7s-%.6s", f.Commit, f.Version)}
	var err error
	if request.Heads, done.Sent, err = f.unlanded(view); err != nil {
		return err
	}
	maps.Copy(request.Heads, f.Revisions)
	found, err := view.UnitsAt(slices.Collect(maps.Keys(request.Heads))...)
	if err != nil {
		return err
	}
	for path, u := range found {
		if u.Target != "" && u.HeadRevisionNum == request.Heads[path] && (!u.HeadIsLive() || u.Rollout != "") {
			request.Units, done.Sent[u.ID] = append(request.Units, path), sent{u.HeadRevisionNum, request.Name}
		}
	}
	done.Revisions, done.Held = nil, ""
	if len(request.Units) == 0 {
		err = s.Update(ctx, tenant, done.write)
	} else {
		done.LastRollout = request.Name
		_, err = s.Start(ctx, f.identity(tenant), request, done.write)
	}
	if err == nil {
		*f = done
	} else if catalog.Refusal(err) && !errors.Is(err, errMoved) {
		f.Held = f.advise(err)
		return s.Update(ctx, tenant, f.write)
	}
	return err
}

// unlanded gives, by path, the revisions whose rollouts were aborted, and by ID those whose rollouts go on.
func (f *stored) unlanded(view *catalog.Reader) (aborted map[string]int64, underWay map[string]sent, _ error) {
	found, err := view.UnitsByID(slices.Collect(maps.Keys(f.Sent))...)
	if err != nil {
		return nil, nil, err
	}
	aborted, underWay = map[string]int64{}, map[string]sent{}
	statuses := map[string]rollouts.Status{}
	for id, u := range found {
		last := f.Sent[id]
		if statuses[last.Rollout] == "" {
			if statuses[last.Rollout], err = rollouts.StatusOf(view, last.Rollout); err != nil {
				return nil, nil, err
			}
		}
		if status := statuses[last.Rollout]; status == rollouts.Aborted {
			aborted[u.Path()] = last.Revision
		} else if !status.Final() {
			underWay[id] = last
		}
	}
	return aborted, underWay, nil
}
