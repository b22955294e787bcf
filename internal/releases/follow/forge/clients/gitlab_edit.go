package clients

import (
	"context"
	"encoding/base64"
	"path"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/lockstep-fleet/lockstep/internal/pullrequest"
)

func (g gitlabAPI) head(ctx context.Context, branch string) (string, error) {
	found, _, err := g.client.Branches.GetBranch(g.project, branch, gitlab.WithContext(ctx))
	if err != nil || found == nil || found.Commit == nil {
		return "", err
	}
	return found.Commit.ID, nil
}

func (g gitlabAPI) folder(
	ctx context.Context, commit string, folder pullrequest.Entry, page int,
) (entries []pullrequest.Entry, more bool, _ error) {
	found, response, err := g.client.Repositories.ListTree(g.project, &gitlab.ListTreeOptions{
		Ref: &commit, Path: optional(folder.Path), ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize},
	}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, false, err
	}
	for _, e := range found {
		entries = append(entries, pullrequest.Entry{Name: e.Name, ID: e.ID, Mode: e.Mode})
	}
	return entries, response.NextPage != 0, nil
}

func (g gitlabAPI) blob(ctx context.Context, id string) ([]byte, error) {
	data, _, err := g.client.Repositories.RawBlobContent(g.project, id, gitlab.WithContext(ctx))
	return data, err
}

func (g gitlabAPI) pipeline(ctx context.Context) (string, error) {
	project, _, err := g.client.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	if err != nil || project == nil {
		return "", err
	}
	return path.Clean("/" + project.CIConfigPath)[1:], nil
}

func (g gitlabAPI) find(ctx context.Context, base, branch string) (pullrequest.Pull, error) {
	found, _, err := g.client.MergeRequests.ListProjectMergeRequests(g.project,
		&gitlab.ListProjectMergeRequestsOptions{TargetBranch: &base, SourceBranch: &branch}, gitlab.WithContext(ctx))
	for _, m := range found {
		if m.SourceBranch == branch && m.SourceProjectID == m.TargetProjectID {
			return gitlabPull(m), nil
		}
	}
	return pullrequest.Pull{}, err
}

// push is refused for a branch that exists, since it has a start and no force.
func (g gitlabAPI) push(ctx context.Context, c pullrequest.Commit) error {
	options := &gitlab.CreateCommitOptions{Branch: &c.Branch, StartSHA: &c.Parent, CommitMessage: &c.Message}
	for _, f := range c.Files {
		action := &gitlab.CommitActionOptions{Action: new(gitlab.FileActionValue(actionOf(f))), FilePath: &f.Path}
		if !f.Delete {
			action.Content, action.Encoding = new(base64.StdEncoding.EncodeToString([]byte(f.Content))), new("base64")
		}
		options.Actions = append(options.Actions, action)
	}
	_, _, err := g.client.Commits.CreateCommit(g.project, options, gitlab.WithContext(ctx))
	return err
}

func (g gitlabAPI) open(ctx context.Context, base, branch, title, body string) (pullrequest.Pull, error) {
	made, _, err := g.client.MergeRequests.CreateMergeRequest(g.project, &gitlab.CreateMergeRequestOptions{
		SourceBranch: &branch, TargetBranch: &base, Title: &title, Description: &body, RemoveSourceBranch: new(true),
	}, gitlab.WithContext(ctx))
	if err != nil || made == nil {
		return pullrequest.Pull{}, err
	}
	return gitlabPull(&made.BasicMergeRequest), nil
}

func gitlabPull(m *gitlab.BasicMergeRequest) pullrequest.Pull {
	return pullrequest.Pull{Number: int(m.IID), URL: m.WebURL, State: stateOf(m.State == "merged", m.State == "closed")}
}
