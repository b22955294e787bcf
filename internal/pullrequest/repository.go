// Package pullrequest reads a branch at a forge, and proposes edits to it, for a caller who is not trusted
// with the repository. It speaks no HTTP: the forges' clients implement [Repository]. Of Lockstep it imports only prose.
package pullrequest

import (
	"context"
	"fmt"
	"net/http"
)

// A Site says where a repository is, and whom to be there.
type Site struct {
	// Repository is its URL. Kind and Forge, the forge's address, may be empty.
	Repository, Kind, Forge string
	// Secret is a token or, with an AppID, a GitHub App's private key.
	Secret, AppID string
	Transport     http.RoundTripper
}

// Connect reaches the repository at a site.
type Connect func(context.Context, Site) (Repository, error)

// A Repository has no way to move a branch that exists, nor to merge or approve. What a forge refuses is a [Refusal].
type Repository interface {
	// Head returns a branch's commit, or nothing if there is no such branch.
	Head(ctx context.Context, branch string) (string, error)
	// Folder lists one that an earlier listing has shown in the commit or, given the zero entry, the top. It sets no Path.
	Folder(ctx context.Context, commit string, folder Entry) ([]Entry, error)
	// Blob returns a file's content.
	Blob(ctx context.Context, id string) ([]byte, error)
	// Pipeline returns the path of the file that the repository's settings name for its CI, if they name one.
	Pipeline(ctx context.Context) (string, error)
	// Find returns the pull request from a branch of this repository to base, in any state, or the zero value.
	Find(ctx context.Context, base, branch string) (Pull, error)
	// Proposed returns the branches of this repository that have an open pull request to base.
	Proposed(ctx context.Context, base string) ([]string, error)
	// Push makes a commit on a new branch, and fails if that exists.
	Push(context.Context, Commit) error
	// Open makes a pull request.
	Open(ctx context.Context, base, branch, title, body string) (Pull, error)
}

// An Entry is one of a folder's.
type Entry struct {
	Name, Path string
	// ID and Mode are Git's.
	ID, Mode string
}

// Type is file, executable, folder, link or submodule.
func (e Entry) Type() string {
	switch e.Mode {
	case FileMode:
		return typeFile
	case "100755":
		return typeExecutable
	case folderMode, "40000":
		return typeFolder
	case "120000":
		return "link"
	}
	return "submodule"
}

// FileMode is that of all the files that a commit changes.
const FileMode = "100644"

const (
	folderMode = "040000"

	typeFile, typeExecutable, typeFolder = "file", "executable", "folder"
)

// A Commit has Parent, which was the head of Base, as its parent. A forge may take a later head in which the files are the same.
type Commit struct {
	Base, Parent    string
	Branch, Message string
	Files           []File
}

// A File is what a commit does to one.
type File struct {
	Path string
	// Was is the ID of its content in the parent, and is empty if it is new.
	Was     string
	Content string
	Delete  bool
}

// A Pull is a pull request, or a merge request.
type Pull struct {
	Number int
	URL    string
	State  State
}

// State is what has become of a pull request.
type State string

// The states.
const (
	Open   State = "open"
	Closed State = "closed"
	Merged State = "merged"
)

// A Refusal is fit to show to the caller. It quotes no credential, and nothing of a file but its path.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }
