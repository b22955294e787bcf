// Package clients reaches GitHub, GitLab and Gitea through their own Go clients. Those are large, so only
// the commands that follow and that serve a hub may import it.
//
// It may import forge, what forge may, and pullrequest.
package clients

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

const (
	// pageSize is the most that GitHub and GitLab give. Gitea gives what it is set to, and says whether there is more.
	pageSize = 100
	// maxPages bounds a listing, whatever the forge says of the next page.
	maxPages = 50
)

// An api is what differs between forges. Pages count from 1.
type api interface {
	editor
	setStatus(ctx context.Context, commit string, status forge.Status) error
	commentOnCommit(ctx context.Context, commit, body string) error
	pulls(ctx context.Context, branch string, page int) (_ []forge.Pull, more bool, _ error)
	// self is the name that this user's comments have as their author.
	self(ctx context.Context) (string, error)
	comments(ctx context.Context, pull, page int) (_ []comment, more bool, _ error)
	// writeComment makes a new one if id is 0.
	writeComment(ctx context.Context, pull int, id int64, body string) (url string, _ error)
}

type comment struct {
	id                int64
	author, body, url string
}

// limits has the characters of a status's description, and the bytes of a comment. GitLab takes a million, and half
// leaves room for [inert]. Gitea sets neither limit.
var limits = map[Kind]struct{ description, comment int }{GitHub: {140, 65_536}, GitLab: {255, 500_000}, Gitea: {2100, 500_000}}

// Options say where a forge is, and whom to be there.
type Options struct {
	Site Site
	// Token is asked before each request, unless there is an App.
	Token func(context.Context) (string, error)
	App   *App
	// Transport has the certificates to trust, and the proxy.
	Transport http.RoundTripper
}

// A Client is a [forge.Forge].
type Client struct {
	options      Options
	installation *installation
	found        atomic.Pointer[connection]
}

type connection struct {
	api  api
	kind Kind
}

// New sends no request.
func New(o Options) (*Client, error) {
	c := &Client{options: o}
	if o.App != nil {
		var err error
		if c.installation, err = newInstallation(o); err != nil {
			return nil, err
		}
		c.options.Token = c.installation.token
	}
	return c, nil
}

// Token returns what the forge takes as a password for Git.
func (c *Client) Token(ctx context.Context) (string, error) { return c.options.Token(ctx) }

// Detect returns the kind of forge, and asks it if that is not known. Each other call does so too.
func (c *Client) Detect(ctx context.Context) (Kind, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return "", err
	}
	return conn.kind, nil
}

func (c *Client) connect(ctx context.Context) (_ *connection, err error) {
	if conn := c.found.Load(); conn != nil {
		return conn, nil
	}
	site := c.options.Site
	if site.Kind == "" {
		if site.Kind, err = detect(ctx, c.options); err != nil {
			return nil, err
		}
	}
	conn, web := &connection{kind: site.Kind}, newTransport(c.options.Transport, site.api(), c.options.Token)
	switch site.Kind {
	case GitHub:
		conn.api, err = newGitHub(site, web, c.installation)
	case GitLab:
		conn.api, err = newGitLab(site, web)
	default:
		conn.api = newGitea(site, web)
	}
	if err != nil {
		return nil, err
	}
	c.found.CompareAndSwap(nil, conn)
	return c.found.Load(), nil
}

// SetStatus implements [forge.Forge].
func (c *Client) SetStatus(ctx context.Context, commit string, status forge.Status) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	whole := strings.Map(visible, status.Description)
	line := strings.Map(withinBasicPlane, strings.Join(strings.Fields(whole), " "))
	status.Description = shorten(line, limits[conn.kind].description)
	if err := conn.api.setStatus(ctx, commit, status); err != nil || !status.Explain || status.Description == line {
		return plain(err)
	}
	// No text can end an indented block, so none of it is a mention, a link or a command.
	block := "    " + strings.ReplaceAll(status.Context+"\n"+whole, "\n", "\n    ")
	if err := conn.api.commentOnCommit(ctx, commit, "The whole of this commit's status:\n\n"+block); err != nil {
		return fmt.Errorf("it is set, but its whole text is in no comment: %w", plain(err))
	}
	return nil
}

// visible blanks what would move or reorder the text around it.
func visible(r rune) rune {
	if r != '\n' && (unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) {
		return ' '
	}
	return r
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// withinBasicPlane replaces such as emoji, which GitHub refuses in a status.
func withinBasicPlane(r rune) rune {
	if utf8.RuneLen(r) > 3 {
		return utf8.RuneError
	}
	return r
}

// Pulls implements [forge.Forge].
func (c *Client) Pulls(ctx context.Context, branch string) (pulls []forge.Pull, _ error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	// One that is opened meanwhile pushes another onto the next page.
	seen := map[int]bool{}
	for page, more := 1, true; more && page <= maxPages && len(pulls) < forge.MaxPulls; page++ {
		var found []forge.Pull
		if found, more, err = conn.api.pulls(ctx, branch, page); err != nil {
			return nil, plain(err)
		}
		for _, p := range found {
			if !seen[p.Number] && p.Head != "" && len(pulls) < forge.MaxPulls {
				seen[p.Number] = true
				pulls = append(pulls, p)
			}
		}
	}
	return pulls, nil
}

// CommentLimit is the least of any forge's until the kind is known.
func (c *Client) CommentLimit() int {
	if conn := c.found.Load(); conn != nil {
		return limits[conn.kind].comment
	}
	return limits[GitHub].comment
}

// Comment implements [forge.Forge].
func (c *Client) Comment(ctx context.Context, pull int, marker, body string) (string, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return "", err
	} else if len(body) > c.CommentLimit() || !strings.HasPrefix(body, marker) {
		return "", &forge.Error{Code: http.StatusUnprocessableEntity, Message: "the comment is too long, or does not start with its marker"}
	}
	body = stored(body)
	if conn.kind == GitLab {
		body = inert(body)
	}
	own, err := conn.ownComment(ctx, pull, strings.TrimSpace(marker))
	if err != nil || stored(own.body) == body {
		return own.url, plain(err)
	}
	address, err := conn.api.writeComment(ctx, pull, own.id, body)
	return address, plain(err)
}

// stored is a text as forges give it back.
func stored(body string) string { return strings.TrimSpace(strings.ReplaceAll(body, "\r", "")) }

// ownComment returns nothing if there is none. It asks who this user is each time, as a new token may be another's.
func (c *connection) ownComment(ctx context.Context, pull int, marker string) (comment, error) {
	self, err := c.api.self(ctx)
	if err != nil {
		return comment{}, err
	}
	for page := 1; page <= maxPages; page++ {
		comments, more, err := c.api.comments(ctx, pull, page)
		if err != nil {
			return comment{}, err
		}
		for _, found := range comments {
			if found.author == self && strings.HasPrefix(found.body, marker) {
				return found, nil
			}
		}
		if !more {
			return comment{}, nil
		}
	}
	message := fmt.Sprintf("pull request %d has over %d pages of comments; open a new one", pull, maxPages)
	return comment{}, &forge.Error{Code: http.StatusUnprocessableEntity, Message: message}
}

// plain takes off what the HTTP client has put around a refusal, which names its request already.
func plain(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		if refusal, ok := errors.AsType[*forge.Error](wrapped); ok {
			return refusal
		}
	}
	return err
}
