// Package forge is what a follower asks of the service that hosts its repository, and hears from it: statuses
// of commits, pull requests and their comments, and webhooks. The services' own clients are in the package below it.
//
// It may import follow, and what follow may.
package forge

import (
	"context"
	"errors"
	"time"
)

// A Forge is one repository at GitHub, GitLab or Gitea. It is safe for concurrent use. Each call is tried once, and
// fails with an [Error] if the forge has answered. While a rate limit lasts, calls fail without a request.
type Forge interface {
	// SetStatus sets a commit's status. Setting the one that it has is no error.
	SetStatus(ctx context.Context, commit string, status Status) error
	// Pulls lists the open pull requests to a branch, newest first, up to [MaxPulls].
	Pulls(ctx context.Context, branch string) ([]Pull, error)
	// Comment makes body the text of the one comment on a pull request that is this user's own and starts
	// with marker, such as "<!-- lockstep:platform -->". The body must start with it too. A comment that
	// has that text is left alone. It returns the comment's address, if the forge gives one.
	Comment(ctx context.Context, pull int, marker, body string) (url string, _ error)
	// CommentLimit is the most bytes that a body may have.
	CommentLimit() int
}

// MaxPulls bounds the cost of a listing.
const MaxPulls = 1000

// State is the colour of a status.
type State string

// The states. A forge that lacks Running shows Pending, and one that lacks Canceled shows an error.
const (
	Pending  State = "pending"
	Running  State = "running"
	Success  State = "success"
	Failure  State = "failure"
	Canceled State = "canceled"
)

// A Status is one line among a commit's checks.
type Status struct {
	// Context names the line, such as "lockstep/platform".
	Context string
	State   State
	// Description is plain text. It is put on one line, and cut to the forge's limit.
	Description string
	// URL, if set, is where the line leads.
	URL string
	// Ref, if set, is the commit's branch or tag, or a pull request's Ref. GitLab files a status under one.
	Ref string
	// Explain has a description that is cut put in a comment on the commit too, where the forge has those.
	Explain bool
}

// A Pull is an open pull request, or a merge request.
type Pull struct {
	Number int
	// Head is its latest commit, and Ref the name under which the followed repository has that.
	Head, Ref string
	// Author is a user's name at the forge.
	Author string
	// Branch is its own, and Fork is set if that is in another repository.
	Branch string
	Fork   bool
}

// An Error is a forge's refusal.
type Error struct {
	// Code is the HTTP status.
	Code    int
	Message string
	// Until is set by a rate limit, and is when that ends.
	Until time.Time
}

func (e *Error) Error() string { return e.Message }

// Lasting reports a failure that the same call would meet again, until a person has changed something.
func Lasting(err error) bool {
	e, answered := errors.AsType[*Error](err)
	return answered && e.Until.IsZero() && e.Code < 500 && e.Code != 408 && e.Code != 409
}
