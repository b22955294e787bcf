package pullrequest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The limits of a proposal. MaxEdited is the bytes of all its edits' texts, and MaxOpen is for one author and base.
const (
	MaxTitle  = 100
	MaxReason = 4 << 10
	MaxEdits  = 50
	MaxFiles  = 20
	MaxEdited = 256 << 10
	MaxOpen   = 10
)

// branchPrefix starts every branch that is made, so that a forge's rules and a pipeline's can tell them.
const branchPrefix = "lockstep-seat/"

var (
	// title has nothing that mentions a user, closes an issue by number, skips CI, or means anything to a workflow's shell.
	title = regexp.MustCompile(`^[\pL\pN][\pL\pN .,:/_+=%-]*$`)
	// branchName is what is taken as a base, which goes into the forge's addresses.
	branchName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./+=@-]{0,200}$`)
)

// A Proposal is a change that someone would like a person to merge.
type Proposal struct {
	// Author is fit for a branch's name. Credit is a sentence that says who proposes it. Both are trusted.
	Author, Credit string
	Base           string
	Scope          Scope
	Title, Reason  string
	Edits          []Edit
}

// CheckBase refuses a branch that cannot be read, or proposed to.
func CheckBase(branch string) error {
	if !branchName.MatchString(branch) || strings.Contains(branch, "..") || strings.HasPrefix(branch, branchPrefix) {
		return refuse("branch %.100q is refused; its name must have only letters, digits and _./+=@-, and not start with %s",
			branch, branchPrefix)
	}
	return nil
}

// Branch is the same for the same proposal, which makes it safe to repeat. A reason in other words makes no other.
func (p Proposal) Branch() string {
	text, _ := json.Marshal([]any{p.Base, p.Title, p.Edits})
	return fmt.Sprintf("%s%.8x", p.prefix(), sha256.Sum256(text))
}

func (p Proposal) prefix() string { return branchPrefix + p.Author + "/" }

// Paths are those of the files that it edits, sorted.
func (p Proposal) Paths() []string {
	var paths []string
	for _, e := range p.Edits {
		paths = append(paths, e.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Check refuses what can be told without the forge.
func (p Proposal) Check() error {
	size := 0
	for _, e := range p.Edits {
		size += len(e.Old) + len(e.New)
	}
	switch {
	case len(p.Title) > MaxTitle || !title.MatchString(p.Title):
		return refuse("the title must be one line of up to %d bytes, of letters, digits, spaces and .,:/_+=%%-", MaxTitle)
	case strings.TrimSpace(p.Reason) == "" || len(p.Reason) > MaxReason:
		return refuse("the reason must have from 1 to %d bytes", MaxReason)
	case len(p.Edits) == 0 || len(p.Edits) > MaxEdits || len(p.Paths()) > MaxFiles || size > MaxEdited:
		return refuse("there must be from 1 to %d edits, of up to %d files and %d KiB in all", MaxEdits, MaxFiles, MaxEdited>>10)
	}
	for _, e := range p.Edits {
		if err := e.check(p.Scope); err != nil {
			return err
		}
	}
	return CheckBase(p.Base)
}

// Propose opens a pull request, unless the proposal has had one. It calls admit before its first write, and stops if that fails.
// After any failure it may be repeated, and goes on from where it was.
func Propose(ctx context.Context, r Repository, p Proposal, admit func() error) (_ Pull, created bool, _ error) {
	if err := p.Check(); err != nil {
		return Pull{}, false, err
	}
	branch := p.Branch()
	if earlier, err := r.Find(ctx, p.Base, branch); err != nil || earlier.Number != 0 {
		return earlier, false, err
	} else if err := p.checkRoom(ctx, r); err != nil {
		return Pull{}, false, err
	} else if err := p.push(ctx, r, admit); err != nil {
		return Pull{}, false, err
	}
	pull, err := r.Open(ctx, p.Base, branch, p.Title, p.body())
	if err == nil {
		return pull, true, nil
	}
	// The answer was lost, or a repeat has come first.
	if earlier, _ := r.Find(ctx, p.Base, branch); earlier.Number != 0 {
		return earlier, false, nil
	}
	return Pull{}, false, err
}

func (p Proposal) checkRoom(ctx context.Context, r Repository) error {
	open, err := r.Proposed(ctx, p.Base)
	if own := slices.DeleteFunc(open, func(branch string) bool { return !strings.HasPrefix(branch, p.prefix()) }); len(own) >= MaxOpen {
		return refuse("%s has %d open pull requests, which is the limit; wait until a person has merged or closed one", p.Author, len(own))
	}
	return err
}

// push makes the branch, unless an earlier try has.
func (p Proposal) push(ctx context.Context, r Repository, admit func() error) error {
	if pushed, err := r.Head(ctx, p.Branch()); err != nil {
		return err
	} else if pushed != "" {
		return admit()
	}
	commit, err := p.commit(ctx, r)
	if err != nil {
		return err
	} else if err := admit(); err != nil {
		return err
	}
	if err := r.Push(ctx, commit); err != nil {
		if pushed, _ := r.Head(ctx, commit.Branch); pushed == "" {
			return err
		}
	}
	return nil
}

func (p Proposal) commit(ctx context.Context, r Repository) (Commit, error) {
	if pipeline, err := r.Pipeline(ctx); err != nil {
		return Commit{}, err
	} else if slices.Contains(p.Paths(), pipeline) {
		return Commit{}, runByCI(pipeline)
	}
	base, err := Look(ctx, r, p.Base, p.Scope)
	if err != nil {
		return Commit{}, err
	}
	files, err := base.apply(ctx, p.Edits)
	return Commit{Base: p.Base, Parent: base.Commit, Branch: p.Branch(), Message: p.Title + "\n\n" + p.Credit + "\n", Files: files}, err
}

// body has the reason in an indented block, which no text can end. So none of it is a mention, a link or a command such as /merge.
func (p Proposal) body() string {
	reason := strings.Map(func(r rune) rune {
		if r != '\n' && (unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) {
			return ' '
		}
		return r
	}, strings.TrimSpace(p.Reason))
	return p.Credit + " Its reason:\n\n    " + strings.ReplaceAll(reason, "\n", "\n    ") + "\n"
}
