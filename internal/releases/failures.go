package releases

import (
	"errors"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/prose"
)

// Failure is an error of one member.
type Failure struct {
	Cluster string
	Err     error
}

// Failures is an error that says each cause once, with the members that share it.
type Failures []Failure

const (
	maxCauses = 10
	maxNames  = 5
)

// OrNil is nil if there are none.
func (fs Failures) OrNil() error {
	if len(fs) == 0 {
		return nil
	}
	return fs
}

func (fs Failures) Error() string {
	var causes []string
	names := map[string][]string{}
	for _, f := range fs {
		cause := f.Err.Error()
		if names[cause] == nil {
			causes = append(causes, cause)
		}
		names[cause] = append(names[cause], f.Cluster)
	}
	var lines []string
	for _, cause := range causes {
		lines = append(lines, prose.Names(names[cause], maxNames)+": "+cause)
	}
	return strings.Join(prose.First(lines, maxCauses), "\n")
}

func (fs Failures) Unwrap() []error {
	errs := make([]error, len(fs))
	for i, f := range fs {
		errs[i] = f.Err
	}
	return errs
}

// OnlyFrozen reports a failure whose every cause is a freeze.
func OnlyFrozen(err error) bool {
	failures, _ := errors.AsType[Failures](err)
	return errors.Is(err, ErrFrozen) && !slices.ContainsFunc(failures, func(f Failure) bool { return !errors.Is(f.Err, ErrFrozen) })
}

// FailedMembers names those whose [Failures] an error has.
func FailedMembers(err error) (names []string) {
	failures, _ := errors.AsType[Failures](err)
	for _, f := range failures {
		names = append(names, f.Cluster)
	}
	return names
}
