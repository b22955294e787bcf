package pullrequest

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/prose"
)

const (
	maxPath  = 500
	maxDepth = 20
	// Everything stands for the whole repository in a [Scope].
	Everything = "."
)

var (
	// name has no leading dot. That rules out .., .git, and where most forges and CI services keep their workflows.
	name = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.+=@-]*[A-Za-z0-9_])?$`)
	// editable are the endings of what a stack is made of. A pipeline may run any other file.
	editable = []string{".yaml", ".yml", ".json", ".tpl", ".txt", ".md", ".lock", ".env", ".properties", ".conf"}
	// pipelines are those among them that a CI service, or a tool that it starts, is known to run.
	pipelines = regexp.MustCompile(`(?i)^((.*gitlab-ci|azure-pipelines|bitbucket-pipelines|` +
		`cloudbuild|buildspec|buildkite|codefresh|appveyor|taskfile|(docker-)?compose).*\.ya?ml|` +
		`action\.ya?ml|cloudbuild.*\.json|(package|package-lock|composer|renovate)\.json|yarn\.lock|(requirements.*|cmakelists)\.txt)$`)
)

// CheckPath refuses what is not a plain path from the top of a repository.
func CheckPath(text string) error {
	names := strings.Split(text, "/")
	if len(text) > maxPath || len(names) > maxDepth {
		return refuse("a path may have %d bytes and %d names", maxPath, maxDepth)
	} else if slices.ContainsFunc(names, func(n string) bool { return !name.MatchString(n) }) {
		return refuse("path %q is refused: it must lead down from the top of the repository, such as values/shop.yaml, "+
			"by names of letters, digits and _.+=@- that do not start with a dot", text)
	}
	return nil
}

// A Scope has the files and folders that may be read and edited.
type Scope []string

// Covers reports a path that is one of them, or is below one.
func (s Scope) Covers(text string) bool {
	return slices.ContainsFunc(s, func(top string) bool { return top == Everything || strings.HasPrefix(text+"/", top+"/") })
}

// leadsThrough reports a folder on the way to one of them.
func (s Scope) leadsThrough(folder string) bool {
	return folder == "" || slices.ContainsFunc(s, func(top string) bool { return strings.HasPrefix(top, folder+"/") })
}

func (s Scope) outside(text string) error {
	return refuse("%s is outside the paths that are granted: %s", text, prose.Names(s, maxNamed))
}

const maxNamed = 10

func (s Scope) checkEdit(text string) error {
	switch err := CheckPath(text); {
	case err != nil:
		return err
	case !s.Covers(text):
		return s.outside(text)
	case pipelines.MatchString(path.Base(text)):
		return runByCI(text)
	case !slices.Contains(editable, path.Ext(text)):
		return refuse("%s is refused, since CI might run it; only files that end in %s can be edited", text, strings.Join(editable, " "))
	}
	return nil
}

func runByCI(text string) error {
	return refuse("%s is refused, since it would run with the secrets of the repository's CI; ask a person to change it", text)
}
