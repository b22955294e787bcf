package stackfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/source"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

const (
	// LockName is that of the file which pins the remote sources of all the stack files in its folder.
	LockName = "lockstep.lock"
	// fetchesAtOnce spares the servers.
	fetchesAtOnce = 8
)

// LockPath is where the stack's lock file is, or would be.
func (f *File) LockPath() string { return filepath.Join(filepath.Dir(f.Path), LockName) }

func (r Release) lockKey() string { return r.Namespace + "/" + r.Release }

// placements returns each once, in a steady order.
func (r Release) placements() (all []*Placement) {
	seen := map[*Placement]bool{}
	for _, context := range slices.Sorted(maps.Keys(r.On)) {
		if p := r.On[context]; !seen[p] {
			seen[p], all = true, append(all, p)
		}
	}
	return all
}

func (f *File) faultOf(r Release, err error) textfile.Fault {
	fault := textfile.Fault{File: f.Path, Line: r.Line, Cause: fmt.Sprintf("release %s: %v", r.Release, err)}
	if remedies := remedy.In(err); len(remedies) > 0 {
		fault.Remedy = remedies[0].Action
	}
	return fault
}

func sortedOrNil(faults textfile.Faults) error {
	if len(faults) == 0 {
		return nil
	}
	slices.SortStableFunc(faults, func(a, b textfile.Fault) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(faults)
}

// Pin gives each release of a stack the pins that its lock file has, and refuses a file that is stale.
// Call it before any source is loaded. What a kustomization names is checked when that is loaded.
func (f *File) Pin() (warnings []string, err error) {
	if f.Stack == nil {
		return nil, nil
	}
	lock, err := readLock(f.LockPath())
	if err != nil {
		return nil, err
	}
	var faults textfile.Faults
	var sets []*pin.Set
	var remote []string
	for _, r := range f.Stack.Releases {
		pins := new(pin.Set)
		if lock != nil {
			pins.File, pins.Known, pins.Closed = f.LockPath(), lock[filepath.Base(f.Path)][r.lockKey()], true
		}
		sets = append(sets, pins)
		for _, p := range r.placements() {
			p.Spec.Pins = pins
			requests, err := p.Spec.Requests()
			for i := 0; err == nil && i < len(requests); i++ {
				_, err = pins.Find(requests[i])
			}
			if err != nil {
				faults = append(faults, f.faultOf(r, err))
			}
			if len(requests) > 0 {
				remote = append(remote, r.Release)
			}
		}
	}
	if lock == nil && len(remote) > 0 {
		warnings = []string{fmt.Sprintf("there is no %s, so the remote sources of %s may change from run to run; `lockstep lock` pins them",
			f.LockPath(), prose.Names(slices.Compact(remote), 3))}
	}
	for _, pins := range sets {
		pins.Quiet = lock != nil || len(remote) > 0
	}
	return warnings, sortedOrNil(faults)
}

// A LockUpdate says which pins to resolve anew.
type LockUpdate struct {
	All bool
	// Names are of releases, as NAME or NAMESPACE/NAME.
	Names []string
}

func (r Release) isCalled(name string) bool { return name == r.Release || name == r.lockKey() }

// Locked is what [File.Lock] did.
type Locked struct {
	File string `json:"file"`
	// Pins counts the stack's.
	Pins    int         `json:"pins"`
	Changes []PinChange `json:"changes"`
}

// A PinChange has no From if the pin was added, and no To if it was dropped.
type PinChange struct {
	Stack   string   `json:"stack"`
	Release string   `json:"release"`
	From    *pin.Pin `json:"from,omitempty"`
	To      *pin.Pin `json:"to,omitempty"`
}

// Lock fetches the stack's remote sources, and writes their pins. It keeps those that it has, unless
// they are to be updated. After an error the file is as it was.
func (f *File) Lock(ctx context.Context, loader *source.Loader, update LockUpdate) (Locked, error) {
	for _, name := range update.Names {
		if !slices.ContainsFunc(f.Stack.Releases, func(r Release) bool { return r.isCalled(name) }) {
			return Locked{}, fmt.Errorf("%s has no release %.80q; name one of its releases", f.Path, name)
		}
	}
	// Another stack file of the folder may be being locked. Where a folder cannot be locked, the last writer wins.
	folder := flock.New(filepath.Dir(f.Path), flock.SetFlag(os.O_RDONLY))
	_, _ = folder.TryLockContext(ctx, 20*time.Millisecond)
	defer func() { _ = folder.Close() }()
	before, err := readLock(f.LockPath())
	if err != nil {
		return Locked{}, err
	}
	own, after := filepath.Base(f.Path), lockFile{}
	// A release or a stack file that is renamed keeps its pins, and a new release joins those that have its source.
	spare := before[own].all()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, err := os.Lstat(filepath.Join(filepath.Dir(f.Path), name)); errors.Is(err, os.ErrNotExist) {
			spare = append(spare, before[name].all()...)
		} else {
			after[name] = before[name]
		}
	}
	after[own], err = f.fetchPins(ctx, loader, func(r Release) []pin.Pin {
		if update.All || slices.ContainsFunc(update.Names, r.isCalled) {
			return nil
		}
		return slices.Concat(before[own][r.lockKey()], spare)
	})
	if err != nil {
		return Locked{}, err
	}
	locked := Locked{File: f.LockPath(), Pins: len(after[own].all()), Changes: pinChanges(before, after)}
	if before != nil && len(locked.Changes) == 0 {
		return locked, nil
	}
	return locked, after.write(f.LockPath())
}

func (f *File) fetchPins(ctx context.Context, loader *source.Loader, kept func(Release) []pin.Pin) (stackPins, error) {
	sets, failures := make([]*pin.Set, len(f.Stack.Releases)), make([]error, len(f.Stack.Releases))
	var group errgroup.Group
	group.SetLimit(fetchesAtOnce)
	for i, r := range f.Stack.Releases {
		group.Go(func() error {
			sets[i] = &pin.Set{File: f.LockPath(), Known: kept(r), Quiet: true}
			for _, p := range r.placements() {
				spec := p.Spec
				spec.Pins = sets[i]
				if failures[i] = loader.Fetch(ctx, spec); failures[i] != nil {
					break
				}
			}
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var faults textfile.Faults
	pins := stackPins{}
	for i, r := range f.Stack.Releases {
		if own, ok := errors.AsType[textfile.Faults](failures[i]); ok {
			faults = append(faults, own...)
		} else if failures[i] != nil {
			faults = append(faults, f.faultOf(r, failures[i]))
		} else if used := sets[i].Used(); len(used) > 0 {
			pins[r.lockKey()] = used
		}
	}
	return pins, sortedOrNil(faults)
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func pinChanges(before, after lockFile) []PinChange {
	changes := []PinChange{}
	for _, stack := range keysOf(before, after) {
		for _, release := range keysOf(before[stack], after[stack]) {
			old, now := before[stack][release], after[stack][release]
			gone := slices.DeleteFunc(slices.Clone(old), func(p pin.Pin) bool { return slices.Contains(now, p) })
			for _, p := range now {
				if slices.Contains(old, p) {
					continue
				}
				change := PinChange{Stack: stack, Release: release, To: &p}
				if i := slices.IndexFunc(gone, func(was pin.Pin) bool { return was.Source == p.Source }); i >= 0 {
					change.From = new(gone[i])
					gone = slices.Delete(gone, i, i+1)
				}
				changes = append(changes, change)
			}
			for _, p := range gone {
				changes = append(changes, PinChange{Stack: stack, Release: release, From: &p})
			}
		}
	}
	return changes
}
