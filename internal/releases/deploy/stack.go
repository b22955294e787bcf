package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy/offline"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube"
	"github.com/lockstep-fleet/lockstep/internal/releases/member"
	"github.com/lockstep-fleet/lockstep/internal/releases/rollout"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// StackOptions make a deployment that of its file's stack, whose name and namespace it has.
type StackOptions struct {
	// Only, if set, has the releases that a call is about, each as NAME or NAMESPACE/NAME. The others stay as they are.
	Only []string
	// Disown has releases that leave the stack with an apply, and go on running.
	Disown []string
	// Settings outrank those of the file, which outrank the deployment's options.
	Settings stackfile.Settings
	// Wording, if set, words the remedies of a cluster's members.
	Wording func(cluster string) remedy.Wording
	// ConfirmRemoval, if set, is asked once about each member that a change would uninstall, and Confirm is not asked about its objects.
	ConfirmRemoval func(context.Context, []Member) error
	// Takeover, if set, makes an apply take the releases from other tools.
	Takeover *Takeover
}

// stack is what a fleet has more if it is one.
type stack struct {
	// places is in the order of the members.
	places []place
	// ledger is the latest that any cluster had when the members were chosen, and belongs has its members.
	ledger  *releases.Ledger
	belongs map[string]releases.Part
	// recalled has its revisions, newest first, and any that another cluster's ledger has yet to settle.
	recalled []*releases.Revision
	// formerHome is what departedHome has found.
	formerHome string
	// graph is the file's, with the releases that only the ledger has.
	graph releases.Graph
	// known has every release of the file and the ledger, and only those that the call is about.
	known []release.OwnedBy
	only  map[release.OwnedBy]bool
}

// place is where a member is, and what the file says of it.
type place struct {
	cluster int
	owner   release.OwnedBy
	// listed is nil for a release that is not in the file, and wanted if the cluster is not to get it.
	listed *stackfile.Release
	wanted *stackfile.Placement
}

func (s *stack) selects(owner release.OwnedBy) bool { return s.only == nil || s.only[owner] }

// openStack reads each cluster's ledger, and makes a member of each release that the file or the latest of those has there.
func (f *fleet) openStack(ctx context.Context) error {
	if f.File == nil || f.File.Stack == nil {
		return errors.New("a stack needs a file with releases")
	}
	name := release.OwnedBy{Namespace: f.Namespace, Release: f.Name}
	s, coordinated := &stack{}, &rollout.Stack{Name: name.String(), Places: map[string]rollout.Place{}}
	f.stack, f.coordinator.Stack = s, coordinated
	ledgers := make([]*releases.Ledger, len(f.Clusters))
	var reads errgroup.Group
	reads.SetLimit(rollout.DefaultParallel)
	for i, c := range f.Clusters {
		home := f.shares[i].Home()
		coordinated.Homes, f.homes[c.Name] = append(coordinated.Homes, home), home
		reads.Go(func() error {
			ledgers[i] = f.shares[i].Open(ctx)
			return nil
		})
	}
	_ = reads.Wait()
	if f.hub != nil {
		f.coordinator.Reports = f.hub.Reports()
	}
	for i, ledger := range ledgers {
		ledgers[i] = ledger.With(f.coordinator.Reports)
	}
	s.ledger, s.recalled = releases.Recall(ledgers)
	s.belongs, s.graph = s.ledger.Members(), offline.GraphOf(f.File.Stack)
	for _, r := range s.recalled {
		s.graph = s.graph.With(r.Graph)
	}
	coordinated.Seen, coordinated.Keeper, coordinated.Graph = s.ledger, f.Clusters[slices.Index(ledgers, s.ledger)].Name, s.graph
	for _, node := range s.graph {
		s.known = append(s.known, ownerOf(node.Release))
	}
	var err error
	if s.only, err = f.named(f.Stack.Only); err != nil {
		return err
	}
	if err := f.addMembers(); err != nil {
		return err
	}
	f.coordinator.LockWait = f.Options.LockWait(len(f.members))
	return context.Cause(ctx)
}

// ownerOf takes a release as a ledger names it.
func ownerOf(key string) release.OwnedBy {
	namespace, name, _ := strings.Cut(key, "/")
	return release.OwnedBy{Namespace: namespace, Release: name}
}

// remembered returns the releases that any revision has in each cluster. A cluster that does not answer,
// or that someone could not identify, first takes the ID that goes with its name.
func (f *fleet) remembered() []map[release.OwnedBy]bool {
	ids, byID, unseen := map[string]string{}, map[string][]string{}, map[string][]string{}
	for _, r := range slices.Backward(f.stack.recalled) {
		for _, p := range r.Parts {
			if id := p.ClusterID(); id != "" {
				ids[p.Cluster], byID[id] = id, append(byID[id], p.Release)
			} else if p.Target {
				unseen[p.Cluster] = append(unseen[p.Cluster], p.Release)
			}
		}
	}
	remembered := make([]map[release.OwnedBy]bool, len(f.shares))
	for i, share := range f.shares {
		own, known := share.ID(), ids[f.Clusters[i].Name]
		if known != "" && byID[own] == nil && (own == "" || kube.IsAddress(own) || kube.IsAddress(known)) {
			share.KnownAs(known)
		}
		remembered[i] = map[release.OwnedBy]bool{}
		for _, key := range slices.Concat(byID[share.ID()], unseen[f.Clusters[i].Name]) {
			remembered[i][ownerOf(key)] = true
		}
	}
	return remembered
}

func (f *fleet) addMembers() error {
	s, remembered, listed := f.stack, f.remembered(), map[release.OwnedBy]*stackfile.Release{}
	for i, r := range f.File.Stack.Releases {
		listed[r.OwnedBy] = &f.File.Stack.Releases[i]
	}
	labels := ShortNames(s.known)
	for i, c := range f.Clusters {
		for _, owner := range s.known {
			p := place{cluster: i, owner: owner, listed: listed[owner]}
			if p.listed != nil {
				p.wanted = p.listed.On[f.file.Clusters[i].Context]
			}
			if p.wanted == nil && !remembered[i][owner] {
				continue
			}
			place := Member{Cluster: c.Name, Namespace: owner.Namespace, Release: owner.Release, Name: labels[owner] + "@" + c.Name}
			part, belongs := s.belongs[releases.MemberID(f.shares[i].ID(), owner.String())]
			if err := f.add(i, place, member.Definition{Options: f.optionsOf(place, p.wanted), Outside: !belongs, Joined: part.Joined}); err != nil {
				return err
			}
			s.places, f.coordinator.Stack.Places[place.Name] = append(s.places, p), rollout.Place{Cluster: c.Name, Release: owner.String()}
		}
	}
	return nil
}

// ShortNames calls each of a stack's releases by its name, or by NAMESPACE/NAME if another has that name too.
func ShortNames(owners []release.OwnedBy) map[release.OwnedBy]string {
	counts, names := map[string]int{}, map[release.OwnedBy]string{}
	for _, owner := range owners {
		counts[owner.Release]++
	}
	for _, owner := range owners {
		names[owner] = owner.Release
		if counts[owner.Release] > 1 {
			names[owner] = owner.String()
		}
	}
	return names
}

func (f *fleet) optionsOf(m Member, wanted *stackfile.Placement) Options {
	o, settings := f.Options, f.Stack.Settings
	o.CreateNamespace, o.History = true, cmp.Or(f.File.Stack.History, o.History)
	if wanted != nil {
		settings, o.Requires = settings.Over(wanted.Settings), slices.Concat(o.Requires, wanted.Requires, f.File.Requires)
	}
	set(&o.Timeout, settings.Timeout)
	set(&o.Grace, settings.Grace)
	set(&o.History, settings.History)
	set(&o.Concurrency, settings.Concurrency)
	set(&o.Adopt, settings.Adopt)
	set(&o.PruneFirst, settings.PruneFirst)
	set(&o.NoHooks, settings.NoHooks)
	set(&o.Detach, settings.Detach)
	set(&o.AllowEmpty, settings.AllowEmpty)
	set(&o.CreateNamespace, settings.CreateNamespace)
	o.NamespaceMetadata = settings.NamespaceMetadata
	if settings.Settle != nil {
		o.Settle = cmp.Or(*settings.Settle, NoSettling)
	}
	if f.Stack.Takeover != nil {
		o.TakingOver, o.HelmStorage = true, f.Stack.Takeover.HelmStorage[m]
	}
	if f.Stack.Wording != nil {
		o.Wording = f.Stack.Wording(m.Cluster)
	}
	if f.Progress != nil {
		o.Progress = f.Progress(m)
	}
	return o
}

func set[T any](option, setting *T) {
	if setting != nil {
		*option = *setting
	}
}

// named finds the releases that the user has named, among those of the file and the ledger. It is nil for none.
func (f *fleet) named(names []string) (map[release.OwnedBy]bool, error) {
	return offline.FindReleases(f.file, f.stack.known, names)
}

// departedHome names the home that the members' records know, if the file has dropped it and no ledger here has taken over.
// It must first be called before they change.
func (f *fleet) departedHome() string {
	for _, m := range f.members {
		change := m.State().Change
		if change != nil && change.Revision > f.stack.ledger.Number() && f.homes[change.HomeName] == nil &&
			!slices.ContainsFunc(f.shares, func(s member.Share) bool { return s.Home().State().ID == change.Home || s.ID() == "" }) {
			f.stack.formerHome = change.HomeName
		}
	}
	return f.stack.formerHome
}

// concerns reports a member that a look at the stack shows: one that is selected, and is in the stack or on its way there.
func (f *fleet) concerns(i int) bool {
	if f.stack == nil {
		return true
	}
	p, state := f.stack.places[i], f.members[i].State()
	_, belongs := f.stack.belongs[state.ID]
	return f.stack.selects(p.owner) && (p.wanted != nil || belongs || state.Unfinished && state.Change != nil)
}

// refuseUnselected stops an order that names some releases, when the rollout is about others too.
func (f *fleet) refuseUnselected() error {
	if f.stack == nil || f.stack.ledger.Pending() == nil {
		return nil
	}
	for _, p := range f.stack.ledger.Pending().Parts {
		if owner := ownerOf(p.Release); !p.Quiet && p.LeftOut == "" && !f.stack.selects(owner) {
			return f.errorf("the rollout is one transaction, and changes %s as well; name no release, or %s",
				owner.Release, remedy.AlsoSelect.With(owner))
		}
	}
	return nil
}

// passesOver reports a revision that has changed none of the releases that the call names.
func (f *fleet) passesOver(r *releases.Revision) bool {
	return f.stack != nil && f.stack.only != nil && !slices.ContainsFunc(r.Parts, func(p releases.Part) bool {
		return (!p.Quiet || p.Role.Leaves()) && f.stack.only[ownerOf(p.Release)]
	})
}
