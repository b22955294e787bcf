package steer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/cli/releases/view/objects"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

// The limits of the groups of one plan or diff.
const (
	maxGroups = 100
	maxBytes  = 1 << 20
)

// Group is what some clusters share of a plan or a diff.
type Group struct {
	// Release is NAMESPACE/NAME, in a stack.
	Release  string
	Clusters []string
	// Changes is as the command line prints them.
	Changes string
	// The rest is a plan's. Alone is their own revision, if that is not the fleet's.
	Alone             int
	Deletes, Warnings []string
}

// Groups has those that fit a page, and More counts the rest.
type Groups struct {
	Items []*Group
	More  int
}

// Diff is what differs between two revisions, with secrets hidden.
type Diff struct {
	From, To int
	Groups
	// Added and Removed name the members that only one of the revisions has.
	Added, Removed []string
	// Covers has each member that was compared, by its cluster and its NAMESPACE/NAME.
	Covers map[[2]string]bool
}

// Diff may come with the errors of the members that could not be compared.
func (s Steerer) Diff(ctx context.Context, o Order) (*Diff, error) {
	d, err := s.open(ctx, o)
	if err != nil {
		return nil, err
	}
	diff, err := d.Diff(ctx, o.From, o.To)
	if diff == nil {
		return nil, err
	} else if o.Wave != "" && (diff.Fleet.Pending == nil || diff.Fleet.Pending.ID != o.Shown) {
		return nil, releases.ErrMovedOn
	}
	var alike grouper
	covers := map[[2]string]bool{}
	for _, m := range diff.Members {
		covers[[2]string{m.Cluster, m.Namespace + "/" + m.Release}] = true
		if !m.Diff.Quiet && slices.Contains(o.Clusters, m.Cluster) && (!o.SkipHome || m.Cluster != o.Clusters[0]) {
			alike.add(o, m.Member, Group{Changes: printed(objects.DiffBlocks(m.Diff, true))})
		}
	}
	return &Diff{From: diff.From, To: diff.To, Groups: alike.bounded(), Added: diff.Added, Removed: diff.Removed, Covers: covers}, err
}

func printed(blocks []func(*term.Writer)) string {
	var text strings.Builder
	w := term.NewPlainWriter(&text)
	for _, block := range blocks {
		block(w)
	}
	return text.String()
}

// grouper joins the members that are alike.
type grouper struct {
	all       []*Group
	byContent map[[sha256.Size]byte]*Group
}

func (alike *grouper) add(o Order, m deploy.Member, g Group) {
	if o.Stack {
		g.Release = m.Namespace + "/" + m.Release
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%#v", g))
	if alike.byContent == nil {
		alike.byContent = map[[sha256.Size]byte]*Group{}
	}
	if alike.byContent[key] == nil {
		alike.byContent[key], alike.all = &g, append(alike.all, &g)
	}
	alike.byContent[key].Clusters = append(alike.byContent[key].Clusters, m.Cluster)
}

func (alike *grouper) bounded() Groups {
	size := 0
	for i, g := range alike.all {
		if i == maxGroups || size > maxBytes {
			return Groups{Items: slices.Clone(alike.all[:i]), More: len(alike.all) - i}
		}
		size += len(g.Changes)
	}
	return Groups{Items: alike.all}
}
