package release

import (
	"fmt"
	"slices"
	"strings"
)

// OrderError reports a resource that has no place in the order of writes.
type OrderError struct {
	Ref    OwnerRef
	Reason string
}

func (e *OrderError) Error() string { return e.Ref.String() + " " + e.Reason }

// orderStages gives each resource its own stage, or the one after its latest
// dependency if that is higher.
func orderStages(resources []DesiredResource) (map[OwnerRef]int, error) {
	byRef := make(map[OwnerRef]*DesiredResource, len(resources))
	for i, r := range resources {
		if byRef[r.Ref] != nil {
			return nil, &OrderError{r.Ref, "is listed twice"}
		}
		byRef[r.Ref] = &resources[i]
	}

	stages := make(map[OwnerRef]int, len(resources))
	var path []OwnerRef
	onPath := map[OwnerRef]bool{}
	var visit func(r *DesiredResource) error
	visit = func(r *DesiredResource) error {
		if _, done := stages[r.Ref]; done {
			return nil
		}
		if onPath[r.Ref] {
			return cycle(path[slices.Index(path, r.Ref):])
		}
		path, onPath[r.Ref] = append(path, r.Ref), true
		stage := r.Stage
		for _, dep := range r.DependsOn {
			if byRef[dep] == nil {
				return &OrderError{r.Ref, fmt.Sprintf("depends on %s, which is not in the release", dep)}
			}
			if err := visit(byRef[dep]); err != nil {
				return err
			}
			stage = max(stage, stages[dep]+1)
		}
		path = path[:len(path)-1]
		delete(onPath, r.Ref)
		stages[r.Ref] = stage
		return nil
	}
	for i := range resources {
		if err := visit(&resources[i]); err != nil {
			return nil, err
		}
	}
	return stages, nil
}

func cycle(path []OwnerRef) error {
	var b strings.Builder
	for _, ref := range path {
		b.WriteString(ref.String() + " -> ")
	}
	return &OrderError{path[0], "is in a dependency cycle: " + b.String() + path[0].String()}
}

// runs splits a sorted list wherever key changes.
func runs[T any](items []T, key func(T) int) [][]T {
	var groups [][]T
	for start, i := 0, 1; i <= len(items); i++ {
		if i == len(items) || key(items[i]) != key(items[start]) {
			groups = append(groups, items[start:i])
			start = i
		}
	}
	return groups
}

// stagesOf groups the changes that write, in the order given.
func stagesOf(changes []PlannedChange) [][]PlannedChange {
	writes := slices.DeleteFunc(slices.Clone(changes), func(c PlannedChange) bool { return !c.Writes() })
	return runs(writes, func(c PlannedChange) int { return c.Stage })
}
