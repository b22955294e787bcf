package clients

import (
	"cmp"
	"context"
	"encoding/base64"

	"code.gitea.io/sdk/gitea"

	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
)

func (g giteaAPI) head(ctx context.Context, branch string) (string, error) {
	found, _, err := g.client(ctx).GetRepoBranch(g.owner, g.name, branch)
	if err != nil || found == nil || found.Commit == nil {
		return "", err
	}
	return found.Commit.ID, nil
}

func (g giteaAPI) folder(
	ctx context.Context, commit string, folder pullrequest.Entry, page int,
) (entries []pullrequest.Entry, more bool, _ error) {
	tree, _, err := g.client(ctx).GetTrees(g.owner, g.name,
		gitea.ListTreeOptions{Ref: cmp.Or(folder.ID, commit), ListOptions: gitea.ListOptions{Page: page}})
	if err != nil {
		return nil, false, err
	}
	for _, e := range tree.Entries {
		entries = append(entries, pullrequest.Entry{Name: e.Path, ID: e.SHA, Mode: e.Mode})
	}
	// Some versions say that every page of a long listing is truncated, the last and those after it too.
	return entries, tree.Truncated && len(entries) > 0, nil
}

func (g giteaAPI) blob(ctx context.Context, id string) ([]byte, error) {
	found, _, err := g.client(ctx).GetBlob(g.owner, g.name, id)
	if err != nil {
		return nil, err
	} else if found.Content == "" && found.Size > 0 {
		return nil, pullrequest.Refusal("the file is larger than the forge will send")
	}
	return base64.StdEncoding.DecodeString(found.Content)
}

// pipeline only shows that the repository is there: Gitea's workflows are always in folders that start with a dot.
func (g giteaAPI) pipeline(ctx context.Context) (string, error) {
	_, _, err := g.client(ctx).GetRepo(g.owner, g.name)
	return "", err
}

func (g giteaAPI) find(ctx context.Context, base, branch string) (pullrequest.Pull, error) {
	return giteaPull(g.client(ctx).GetPullRequestByBaseHead(g.owner, g.name, base, branch))
}

// push starts from the base's present head. Gitea refuses it if one of the files is not as it was.
func (g giteaAPI) push(ctx context.Context, c pullrequest.Commit) error {
	options := gitea.ChangeFilesOptions{Branch: c.Base, NewBranch: c.Branch, Message: c.Message}
	for _, f := range c.Files {
		options.Files = append(options.Files, &gitea.ChangeFileOperation{
			Operation: actionOf(f), Path: f.Path, SHA: f.Was, Content: base64.StdEncoding.EncodeToString([]byte(f.Content)),
		})
	}
	_, _, err := g.client(ctx).ChangeFiles(g.owner, g.name, options)
	return err
}

func (g giteaAPI) open(ctx context.Context, base, branch, title, body string) (pullrequest.Pull, error) {
	options := gitea.CreatePullRequestOption{Base: base, Head: branch, Title: title, Body: body}
	return giteaPull(g.client(ctx).CreatePullRequest(g.owner, g.name, options))
}

func giteaPull(p *gitea.PullRequest, _ *gitea.Response, err error) (pullrequest.Pull, error) {
	if err != nil {
		return pullrequest.Pull{}, err
	}
	return pullrequest.Pull{Number: int(p.Index), URL: p.HTMLURL, State: stateOf(p.HasMerged, p.State == gitea.StateClosed)}, nil
}
