package clients

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

var gitlabStates = map[forge.State]gitlab.BuildStateValue{
	forge.Pending: gitlab.Pending, forge.Running: gitlab.Running, forge.Success: gitlab.Success,
	forge.Failure: gitlab.Failed, forge.Canceled: gitlab.Canceled,
}

type gitlabAPI struct {
	client *gitlab.Client
	// project is its whole path, and page its address.
	project, page string
}

func newGitLab(site Site, web *transport) (api, error) {
	client, err := gitlab.NewAuthSourceClient(gitlab.Unauthenticated{}, gitlab.WithBaseURL(web.api.String()),
		gitlab.WithHTTPClient(web.client()), gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	return gitlabAPI{client, strings.Join(site.path, "/"), site.root().JoinPath(site.path...).String()}, err
}

// inert keeps a line from being run as a quick action, such as /merge.
func inert(body string) string { return strings.ReplaceAll(body, "\n/", "\n /") }

// setStatus works around GitLab's rule that an open status moves only forward: neither to its own state with
// other words, nor from running to pending. One that has ended gives way to a new one.
func (g gitlabAPI) setStatus(ctx context.Context, commit string, s forge.Status) error {
	options := gitlab.SetCommitStatusOptions{Name: &s.Context, Description: &s.Description, TargetURL: optional(s.URL)}
	set := func(state gitlab.BuildStateValue) error {
		options.State = state
		_, _, err := g.client.Commits.SetCommitStatus(g.project, commit, &options, gitlab.WithContext(ctx))
		return err
	}
	// A merge request shows the pipeline of its own branch, which GitLab finds by the commit unless that is in a fork.
	if !strings.HasPrefix(s.Ref, "refs/") {
		options.Ref = optional(s.Ref)
	}
	state := gitlabStates[s.State]
	err := set(state)
	if refusal, ok := errors.AsType[*forge.Error](err); ok && refusal.Code == http.StatusNotFound && options.Ref == nil && s.Ref != "" {
		options.Ref = &s.Ref
		err = set(state)
	}
	if refusal, ok := errors.AsType[*forge.Error](err); !ok || !strings.Contains(refusal.Message, "Cannot transition status") {
		return err
	}
	current, _, err := g.client.Commits.GetCommitStatuses(g.project, commit,
		&gitlab.GetCommitStatusesOptions{Name: &s.Context, Ref: options.Ref}, gitlab.WithContext(ctx))
	if err != nil {
		return err
	}
	for _, c := range current {
		if c.Status == string(state) && c.Description == s.Description {
			return nil
		}
	}
	if err := set(gitlab.Canceled); err != nil {
		return err
	}
	return set(state)
}

func (g gitlabAPI) commentOnCommit(ctx context.Context, commit, body string) error {
	_, _, err := g.client.Commits.PostCommitComment(g.project, commit, &gitlab.PostCommitCommentOptions{Note: &body}, gitlab.WithContext(ctx))
	return err
}

func (g gitlabAPI) pulls(ctx context.Context, branch string, page int) (pulls []forge.Pull, more bool, _ error) {
	found, response, err := g.client.MergeRequests.ListProjectMergeRequests(g.project, &gitlab.ListProjectMergeRequestsOptions{
		State: new("opened"), TargetBranch: &branch, OrderBy: new("created_at"), Sort: new("desc"),
		ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize},
	}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, false, err
	}
	for _, m := range found {
		p := forge.Pull{
			Number: int(m.IID), Head: m.SHA, Ref: fmt.Sprintf("refs/merge-requests/%d/head", m.IID), Fork: m.SourceProjectID != m.TargetProjectID,
			Branch: m.SourceBranch,
		}
		if m.Author != nil {
			p.Author = m.Author.Username
		}
		pulls = append(pulls, p)
	}
	return pulls, response.NextPage != 0, nil
}

func (g gitlabAPI) self(ctx context.Context) (string, error) {
	user, _, err := g.client.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return user.Username, nil
}

func (g gitlabAPI) comments(ctx context.Context, pull, page int) (comments []comment, more bool, _ error) {
	found, response, err := g.client.Notes.ListMergeRequestNotes(g.project, int64(pull), &gitlab.ListMergeRequestNotesOptions{
		OrderBy: new("created_at"), Sort: new("asc"), ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize},
	}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, false, err
	}
	for _, note := range found {
		comments = append(comments, comment{note.ID, note.Author.Username, note.Body, g.address(pull, note)})
	}
	return comments, response.NextPage != 0, nil
}

func (g gitlabAPI) address(pull int, note *gitlab.Note) string {
	return fmt.Sprintf("%s/-/merge_requests/%d#note_%d", g.page, pull, note.ID)
}

func (g gitlabAPI) writeComment(ctx context.Context, pull int, id int64, body string) (_ string, err error) {
	var note *gitlab.Note
	if id == 0 {
		note, _, err = g.client.Notes.CreateMergeRequestNote(g.project, int64(pull),
			&gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	} else {
		note, _, err = g.client.Notes.UpdateMergeRequestNote(g.project, int64(pull), id,
			&gitlab.UpdateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	}
	if err != nil {
		return "", err
	}
	return g.address(pull, note), nil
}
