package follow

import (
	"context"
	"fmt"
)

// Ready returns why this replica could not lead, which is what decides an upgrade of the follower itself. One that has
// read its stack's file and its Lease stays ready, since what fails after that is not of its making. Nor is a
// repository that cannot be reached.
func (f *Follower) Ready(ctx context.Context) error {
	if f.proven.Load() {
		return nil
	}
	if s := f.stack.Load(); s != nil {
		if _, err := s.Follower().Read(ctx); err != nil {
			return fmt.Errorf("read the follower's Lease: %w", err)
		}
		f.proven.Store(true)
		return nil
	}
	switch err := f.Reached(); {
	case unreachable(err):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("no commit has had a readable %s yet", f.Path)
}
