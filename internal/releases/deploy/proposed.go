package deploy

import (
	"context"
	"errors"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
)

// Proposed is a change to some of a stack's members, to be planned. It has each one's input, or nil for one that leaves.
// The keys have no Name.
type Proposed map[Member]*Input

func (Proposed) direct(context.Context, *Deployment, *kube.Release) (directChange, error) {
	return directChange{}, errors.New("only a stack takes a proposed change")
}

func (c Proposed) onFleet(ctx context.Context, f *fleet) (releases.Change, error) {
	return f.stackChange(ctx, f.change(""), offline.GraphOf(f.file.Stack), func(i int, m *slot, p place) releases.Role {
		key := f.places[i]
		key.Name = ""
		switch in, changes := c[key]; {
		case !changes:
			return releases.RoleKept
		case in != nil:
			m.task = member.Task{Action: member.Apply, Input: in}
			return ""
		case p.listed != nil && p.listed.Disown:
			return releases.RoleDisowned
		}
		return f.leave(m, true)
	}), nil
}
