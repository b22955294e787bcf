package compile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/api/v1alpha1"
	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
	"github.com/lockstep-fleet/lockstep/internal/seats"
)

var stackForm = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

func (c *compiler) compileRepository(path string, given v1alpha1.SeatConnection) *seats.Repository {
	if given.SecretRef == nil {
		c.refuse(path+".secretRef", "is needed, for the forge's token")
	}
	r := seats.Repository(*given.Repository)
	path += ".repository"
	if u := plainURL(r.URL); u == nil || !strings.Contains(strings.Trim(u.Path, "/"), "/") {
		c.refuse(path+".url", "must be such as https://github.com/acme/platform, with no user or query")
	}
	if r.ForgeURL != "" && plainURL(r.ForgeURL) == nil {
		c.refuse(path+".forgeURL", "must be such as https://git.example.com, with no user or query")
	}
	if !slices.Contains([]string{"", "github", "gitlab", "gitea"}, r.Forge) {
		c.refuse(path+".forge", "%.60q is none of github, gitlab and gitea, which is also for Forgejo", r.Forge)
	} else if r.GitHubAppID != "" && r.Forge != "" && r.Forge != "github" {
		c.refuse(path+".githubAppID", "is only for GitHub")
	}
	if len(r.Stacks) == 0 || len(r.Stacks) > seats.MaxListed {
		c.refuse(path+".stacks", "must name from 1 to %d stacks that follow the repository", seats.MaxListed)
	}
	for i, name := range r.Stacks {
		if !stackForm.MatchString(name) {
			c.refuse(at(path+".stacks", i), "%.60q must be a stack's name, without its namespace", name)
		} else if c.stacks[name] != "" {
			c.refuse(at(path+".stacks", i), "connection %s has stack %s already", c.stacks[name], name)
		}
		c.stacks[name] = given.Name
	}
	if len(r.Paths) == 0 || len(r.Paths) > seats.MaxListed {
		c.refuse(path+".paths", "must name from 1 to %d files or folders that seats may read and edit; a dot stands for all", seats.MaxListed)
	}
	for i := range r.Paths {
		r.Paths[i] = strings.TrimPrefix(strings.TrimSuffix(r.Paths[i], "/"), "./")
		if err := pullrequest.CheckPath(r.Paths[i]); err != nil && r.Paths[i] != pullrequest.Everything {
			c.refuse(at(path+".paths", i), "%v", err)
		}
	}
	r.Stacks, r.Paths = set(r.Stacks, strings.Compare), set(r.Paths, strings.Compare)
	return &r
}
