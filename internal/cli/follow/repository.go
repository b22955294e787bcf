package follow

import (
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
)

// repositoryFlags say what to follow in a repository, and how to reach it.
type repositoryFlags struct {
	branch string
}

func (f *repositoryFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.branch, "branch", "main", "the branch to follow")
}

func (f *repositoryFlags) mirror(url, dir string) (*git.Mirror, error) {
	if info, err := os.Stat(url); err == nil && info.IsDir() {
		path, _ := filepath.Abs(url)
		url = "file://" + filepath.ToSlash(path)
	}
	address, err := git.Parse(url, f.branch, "")
	return &git.Mirror{Address: address, Dir: dir}, err
}
