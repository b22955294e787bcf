package clients

import (
	"context"
	"fmt"

	"code.gitea.io/sdk/gitea"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

type giteaAPI struct {
	web               *transport
	root, owner, name string
}

func newGitea(site Site, web *transport) api {
	g := giteaAPI{web: web, root: site.root().String()}
	g.owner, g.name = site.ownerAndName()
	return g
}

// client makes one for each call, as a client has one context. It cannot fail, since it does not ask for the server's version.
func (g giteaAPI) client(ctx context.Context) *gitea.Client {
	client, _ := gitea.NewClient(g.root, gitea.SetHTTPClient(g.web.client()), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	return client
}

func (g giteaAPI) setStatus(ctx context.Context, commit string, s forge.Status) error {
	_, _, err := g.client(ctx).CreateStatus(g.owner, g.name, commit, gitea.CreateStatusOption{
		Context: s.Context, State: gitea.StatusState(githubStates[s.State]), Description: s.Description, TargetURL: s.URL,
	})
	return err
}

// commentOnCommit has nothing to do, as Gitea has no such comments, and a status holds a whole cause.
func (giteaAPI) commentOnCommit(context.Context, string, string) error { return nil }

func (g giteaAPI) pulls(ctx context.Context, branch string, page int) (pulls []forge.Pull, more bool, _ error) {
	found, response, err := g.client(ctx).ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{
		State: gitea.StateOpen, ListOptions: gitea.ListOptions{Page: page, PageSize: pageSize},
	})
	if err != nil {
		return nil, false, err
	}
	for _, p := range found {
		if p.Base != nil && p.Head != nil && p.Base.Ref == branch {
			pulls = append(pulls, forge.Pull{
				Number: int(p.Index), Head: p.Head.Sha, Ref: fmt.Sprintf("refs/pull/%d/head", p.Index), Author: giteaName(p.Poster),
				// Whoever can read a repository can push a pull request to it that has no branch.
				Fork: p.Head.RepoID != p.Base.RepoID || p.Head.Name == "", Branch: p.Head.Name,
			})
		}
	}
	return pulls, response.NextPage != 0, nil
}

func giteaName(user *gitea.User) string {
	if user == nil {
		return ""
	}
	return user.UserName
}

func (g giteaAPI) self(ctx context.Context) (string, error) {
	user, _, err := g.client(ctx).GetMyUserInfo()
	return giteaName(user), err
}

func (g giteaAPI) comments(ctx context.Context, pull, page int) (comments []comment, more bool, _ error) {
	found, response, err := g.client(ctx).ListIssueComments(g.owner, g.name, int64(pull),
		gitea.ListIssueCommentOptions{ListOptions: gitea.ListOptions{Page: page, PageSize: pageSize}})
	if err != nil {
		return nil, false, err
	}
	for _, c := range found {
		comments = append(comments, comment{c.ID, giteaName(c.Poster), c.Body, c.HTMLURL})
	}
	return comments, response.NextPage != 0, nil
}

func (g giteaAPI) writeComment(ctx context.Context, pull int, id int64, body string) (_ string, err error) {
	var written *gitea.Comment
	if id == 0 {
		written, _, err = g.client(ctx).CreateIssueComment(g.owner, g.name, int64(pull), gitea.CreateIssueCommentOption{Body: body})
	} else {
		written, _, err = g.client(ctx).EditIssueComment(g.owner, g.name, id, gitea.EditIssueCommentOption{Body: body})
	}
	if err != nil {
		return "", err
	}
	return written.HTMLURL, nil
}
