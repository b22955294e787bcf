package offline

import "fmt"

// Removal counts what a stack has, and what a change would take from it.
type Removal struct{ Members, Removed, Objects, Deleted int }

// Excess says why the change needs a person's approval, if it removes over half of the stack's releases or objects.
// A single object in each cluster is let go, or a small stack could never lose one.
func (r Removal) Excess(clusters int) string {
	if 2*r.Removed > r.Members {
		return fmt.Sprintf("it would uninstall %d of the stack's %d members", r.Removed, r.Members)
	} else if 2*r.Deleted > r.Objects && r.Deleted > clusters {
		return fmt.Sprintf("it would delete %d of the stack's %d objects", r.Deleted, r.Objects)
	}
	return ""
}
