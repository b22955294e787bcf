package clients

import (
	"context"
	"fmt"

	"github.com/google/go-github/v93/github"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

// githubStates are Gitea's too.
var githubStates = map[forge.State]string{
	forge.Pending: "pending", forge.Running: "pending", forge.Success: "success", forge.Failure: "failure", forge.Canceled: "error",
}

type githubAPI struct {
	client      *github.Client
	owner, name string
	// app is nil for a user's token.
	app *installation
}

func githubClient(web *transport) (*github.Client, error) {
	return github.NewClient(github.WithHTTPClient(web.client()), github.WithURLs(new(web.api.String()), nil),
		github.WithDisableRateLimitCheck())
}

func newGitHub(site Site, web *transport, app *installation) (_ api, err error) {
	if app != nil {
		web.rejected = app.forget
	}
	g := githubAPI{app: app}
	g.owner, g.name = site.ownerAndName()
	g.client, err = githubClient(web)
	return g, err
}

func (g githubAPI) setStatus(ctx context.Context, commit string, s forge.Status) error {
	_, _, err := g.client.Repositories.CreateStatus(ctx, g.owner, g.name, commit, github.RepoStatus{
		Context: &s.Context, State: new(githubStates[s.State]), Description: &s.Description, TargetURL: optional(s.URL),
	})
	return err
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (g githubAPI) commentOnCommit(ctx context.Context, commit, body string) error {
	_, _, err := g.client.Repositories.CreateComment(ctx, g.owner, g.name, commit, github.CreateCommitCommentRequest{Body: body})
	return err
}

func (g githubAPI) pulls(ctx context.Context, branch string, page int) (pulls []forge.Pull, more bool, _ error) {
	found, response, err := g.client.PullRequests.List(ctx, g.owner, g.name, &github.PullRequestListOptions{
		State: "open", Base: branch, Sort: "created", Direction: "desc", ListOptions: github.ListOptions{Page: page, PerPage: pageSize},
	})
	if err != nil {
		return nil, false, err
	}
	for _, p := range found {
		pulls = append(pulls, forge.Pull{
			Number: p.GetNumber(), Head: p.GetHead().GetSHA(), Ref: fmt.Sprintf("refs/pull/%d/head", p.GetNumber()),
			Author: p.GetUser().GetLogin(), Fork: p.GetHead().GetRepo().GetID() != p.GetBase().GetRepo().GetID(),
			Branch: p.GetHead().GetRef(),
		})
	}
	return pulls, response.NextPage != 0, nil
}

func (g githubAPI) self(ctx context.Context) (string, error) {
	if g.app != nil {
		return g.app.login(ctx)
	}
	user, _, err := g.client.Users.Get(ctx, "")
	return user.GetLogin(), err
}

func (g githubAPI) comments(ctx context.Context, pull, page int) (comments []comment, more bool, _ error) {
	found, response, err := g.client.Issues.ListComments(ctx, g.owner, g.name, pull,
		&github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: pageSize}})
	if err != nil {
		return nil, false, err
	}
	for _, c := range found {
		comments = append(comments, comment{c.GetID(), c.GetUser().GetLogin(), c.GetBody(), c.GetHTMLURL()})
	}
	return comments, response.NextPage != 0, nil
}

func (g githubAPI) writeComment(ctx context.Context, pull int, id int64, body string) (_ string, err error) {
	var written *github.IssueComment
	if id == 0 {
		written, _, err = g.client.Issues.CreateComment(ctx, g.owner, g.name, pull, github.IssueCommentRequest{Body: body})
	} else {
		written, _, err = g.client.Issues.UpdateComment(ctx, g.owner, g.name, id, github.IssueCommentRequest{Body: body})
	}
	return written.GetHTMLURL(), err
}
