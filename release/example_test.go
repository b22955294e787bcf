package release_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep-fleet/lockstep/release"
)

// printer is the least that a target needs. Its pruning fails.
type printer struct{ exists map[release.OwnerRef]bool }

func (p printer) Lookup(ref release.OwnerRef) (release.LiveState, error) {
	return release.LiveState{Exists: p.exists[ref], OwnedBy: &release.OwnedBy{Release: "site", Namespace: "prod"}}, nil
}

func (p printer) Apply(_ context.Context, change release.PlannedChange) error {
	p.exists[change.Ref] = true
	fmt.Println(change.Action, change.Ref)
	return nil
}

func (printer) Prune(context.Context, release.OwnerRef) error    { return errors.New("it is in use") }
func (printer) Verify(context.Context, []release.OwnerRef) error { return nil }

func (printer) Revert(_ context.Context, ref release.OwnerRef) error {
	fmt.Println("revert", ref)
	return nil
}

func Example() {
	ctx, target := context.Background(), printer{map[release.OwnerRef]bool{}}
	engine := &release.Engine{Records: &release.MemoryRecords{}, Live: target}
	for _, page := range []string{"home", "start"} {
		prepared, err := engine.Prepare(ctx, release.ReleaseSpec{Name: "site", Namespace: "prod", Atomic: true,
			Resources: []release.DesiredResource{{Ref: release.OwnerRef{Kind: "Page", Name: page}}}})
		if err != nil {
			fmt.Println(err)
			return
		}
		record, err := prepared.Execute(ctx, target)
		fmt.Println("revision", record.Revision, record.Status, err)
	}
	// Output:
	// create Page home
	// revision 1 deployed <nil>
	// create Page start
	// revert Page home
	// revert Page start
	// revision 2 failed prune Page home: it is in use
}
