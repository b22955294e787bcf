package clients

import (
	"context"

	"github.com/google/go-github/v93/github"

	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
)

func (g githubAPI) head(ctx context.Context, branch string) (string, error) {
	ref, _, err := g.client.Git.GetRef(ctx, g.owner, g.name, "heads/"+branch)
	if err != nil {
		return "", err
	}
	return ref.GetObject().GetSHA(), nil
}

func (g githubAPI) treeOf(ctx context.Context, commit string) (string, error) {
	found, _, err := g.client.Git.GetCommit(ctx, g.owner, g.name, commit)
	return found.GetTree().GetSHA(), err
}

func (g githubAPI) folder(
	ctx context.Context, commit string, folder pullrequest.Entry, _ int,
) (entries []pullrequest.Entry, _ bool, err error) {
	if folder.ID == "" {
		if folder.ID, err = g.treeOf(ctx, commit); err != nil {
			return nil, false, err
		}
	}
	tree, _, err := g.client.Git.GetTree(ctx, g.owner, g.name, folder.ID, false)
	if err != nil {
		return nil, false, err
	} else if tree.GetTruncated() {
		return nil, false, errLargeFolder
	}
	for _, e := range tree.Entries {
		entries = append(entries, pullrequest.Entry{Name: e.GetPath(), ID: e.GetSHA(), Mode: e.GetMode()})
	}
	return entries, false, nil
}

func (g githubAPI) blob(ctx context.Context, id string) ([]byte, error) {
	data, _, err := g.client.Git.GetBlobRaw(ctx, g.owner, g.name, id)
	return data, err
}

// pipeline only shows that the repository is there: GitHub's workflows are always in .github.
func (g githubAPI) pipeline(ctx context.Context) (string, error) {
	_, _, err := g.client.Repositories.Get(ctx, g.owner, g.name)
	return "", err
}

func (g githubAPI) find(ctx context.Context, base, branch string) (pullrequest.Pull, error) {
	found, _, err := g.client.PullRequests.List(ctx, g.owner, g.name,
		&github.PullRequestListOptions{State: "all", Base: base, Head: g.owner + ":" + branch})
	for _, p := range found {
		if p.GetHead().GetRef() == branch && p.GetHead().GetRepo().GetID() == p.GetBase().GetRepo().GetID() {
			return githubPull(p), nil
		}
	}
	return pullrequest.Pull{}, err
}

// push makes the branch last, so that it never exists without its commit.
func (g githubAPI) push(ctx context.Context, c pullrequest.Commit) error {
	base, err := g.treeOf(ctx, c.Parent)
	if err != nil {
		return err
	}
	var entries []*github.TreeEntry
	for _, f := range c.Files {
		entry := &github.TreeEntry{Path: &f.Path, Mode: new(pullrequest.FileMode), Type: new("blob")}
		if !f.Delete {
			entry.Content = &f.Content
		}
		entries = append(entries, entry)
	}
	tree, _, err := g.client.Git.CreateTree(ctx, g.owner, g.name, base, entries)
	if err != nil {
		return err
	}
	commit, _, err := g.client.Git.CreateCommit(ctx, g.owner, g.name,
		github.Commit{Message: &c.Message, Tree: tree, Parents: []*github.Commit{{SHA: &c.Parent}}}, nil)
	if err != nil {
		return err
	}
	_, _, err = g.client.Git.CreateRef(ctx, g.owner, g.name, github.CreateRef{Ref: "refs/heads/" + c.Branch, SHA: commit.GetSHA()})
	return err
}

func (g githubAPI) open(ctx context.Context, base, branch, title, body string) (pullrequest.Pull, error) {
	made, _, err := g.client.PullRequests.Create(ctx, g.owner, g.name,
		github.CreatePullRequest{Base: base, Head: branch, Title: &title, Body: &body})
	if err != nil {
		return pullrequest.Pull{}, err
	}
	return githubPull(made), nil
}

// githubPull goes by the time of the merge, since a listing does not have the field merged.
func githubPull(p *github.PullRequest) pullrequest.Pull {
	return pullrequest.Pull{Number: p.GetNumber(), URL: p.GetHTMLURL(), State: stateOf(p.MergedAt != nil, p.GetState() == "closed")}
}
