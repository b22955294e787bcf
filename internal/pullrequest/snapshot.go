package pullrequest

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxFile is in bytes, for a file that is read or written.
const MaxFile = 256 << 10

// A Snapshot is one commit of a branch. It walks Git's own trees, and so follows no link and enters no submodule.
type Snapshot struct {
	Commit string

	repository Repository
	scope      Scope
	folders    map[string][]Entry
}

// Look returns the head of a branch.
func Look(ctx context.Context, r Repository, branch string, scope Scope) (*Snapshot, error) {
	commit, err := r.Head(ctx, branch)
	if err != nil {
		return nil, err
	} else if commit == "" {
		return nil, refuse("the forge shows no branch %.100q; check the repository's name, and what its credential may do there", branch)
	}
	return &Snapshot{Commit: commit, repository: r, scope: scope, folders: map[string][]Entry{}}, nil
}

// Read returns a file's text or, for a folder, what it has within the scope. The entries of a folder are never nil, and the top is "".
func (s *Snapshot) Read(ctx context.Context, at string) (text string, entries []Entry, _ error) {
	if err := CheckPath(at); at != "" && err != nil {
		return "", nil, err
	} else if !s.scope.Covers(at) && !s.scope.leadsThrough(at) {
		return "", nil, s.scope.outside(at)
	}
	found, err := s.find(ctx, at)
	switch {
	case err != nil:
		return "", nil, err
	case found == nil:
		return "", nil, refuse("there is no %s; list its folder", at)
	case found.Type() != typeFolder && !s.scope.Covers(at):
		return "", nil, s.scope.outside(at)
	case found.Type() != typeFolder:
		text, err = s.text(ctx, *found)
		return text, nil, err
	}
	all, err := s.list(ctx, *found)
	return "", slices.DeleteFunc(append([]Entry{}, all...), func(e Entry) bool {
		return CheckPath(e.Path) != nil || !s.scope.Covers(e.Path) && !s.scope.leadsThrough(e.Path)
	}), err
}

// find returns nil for a path that is free.
func (s *Snapshot) find(ctx context.Context, at string) (*Entry, error) {
	found := &Entry{Mode: folderMode}
	for name := range strings.FieldsFuncSeq(at, func(r rune) bool { return r == '/' }) {
		if found.Type() != typeFolder {
			return nil, refuse("%s is a %s, and no path leads through it", found.Path, found.Type())
		}
		entries, err := s.list(ctx, *found)
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
		if err != nil || i < 0 {
			return nil, err
		}
		found = &entries[i]
	}
	return found, nil
}

func (s *Snapshot) list(ctx context.Context, folder Entry) ([]Entry, error) {
	if known, listed := s.folders[folder.Path]; listed {
		return known, nil
	}
	entries, err := s.repository.Folder(ctx, s.Commit, folder)
	if err != nil {
		return nil, err
	}
	for i := range entries {
		entries[i].Path = path.Join(folder.Path, entries[i].Name)
	}
	s.folders[folder.Path] = entries
	return entries, nil
}

func (s *Snapshot) text(ctx context.Context, file Entry) (string, error) {
	if file.Type() != typeFile && file.Type() != typeExecutable {
		return "", refuse("%s is a %s, and not a file", file.Path, file.Type())
	}
	data, err := s.repository.Blob(ctx, file.ID)
	switch {
	case err != nil:
		return "", err
	case len(data) > MaxFile:
		return "", tooLarge(file.Path)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", refuse("%s is not UTF-8 text", file.Path)
	}
	return string(data), nil
}

func tooLarge(at string) error {
	return refuse("%s is over the limit of %d KiB; ask a person to change it", at, MaxFile>>10)
}
