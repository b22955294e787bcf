package following

import (
	"context"
	"fmt"
	"strings"

	"github.com/lockstep-fleet/lockstep/release"
)

const keyDrift = "lockstep.dev/drift"

// Drift is what the leader has found, and has not put right.
type Drift struct {
	// Objects has the first few, and More counts the rest.
	Objects []Drifted `json:"objects,omitempty"`
	More    int       `json:"more,omitempty"`
}

// Drifted is one object. It has no field's value.
type Drifted struct {
	// State is reported, failed or fight.
	State   string           `json:"state"`
	Cluster string           `json:"context"`
	Release release.OwnedBy  `json:"release"`
	Ref     release.OwnerRef `json:"ref"`
	Deleted bool             `json:"deleted,omitempty"`
	// Fields has the paths that differ, and Managers who has set them.
	Fields   []string `json:"fields,omitempty"`
	Managers []string `json:"managers,omitempty"`
	Cause    string   `json:"cause,omitempty"`
}

func (d Drifted) String() string {
	text := fmt.Sprintf("%s of %s@%s", d.Ref, d.Release.Release, d.Cluster)
	if d.Deleted {
		text += " is missing"
	} else if len(d.Fields) > 0 {
		text += " differs in " + strings.Join(d.Fields, ", ")
	}
	if len(d.Managers) > 0 {
		text += ", set by " + strings.Join(d.Managers, ", ")
	}
	return fmt.Sprintf("%s (%s): %s", text, d.State, d.Cause)
}

// SaveDrift writes it.
func (l Lease) SaveDrift(ctx context.Context, d Drift) error { return l.annotate(ctx, keyDrift, d) }
