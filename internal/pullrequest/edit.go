package pullrequest

import (
	"context"
	"slices"
	"strings"
)

// An Edit replaces the one place where a file has Old with New. So it cannot undo a change that its author
// has not seen. Without Old it makes a new file of New or, with Delete, removes one.
type Edit struct {
	Path   string `json:"path"`
	Old    string `json:"old"`
	New    string `json:"new"`
	Delete bool   `json:"delete"`
}

func (e Edit) check(scope Scope) error {
	switch err := scope.checkEdit(e.Path); {
	case err != nil:
		return err
	case e.Delete != (e.Old+e.New == ""):
		return refuse("the edit of %s must have old and new, or new alone for a new file, or delete alone", e.Path)
	case strings.ContainsRune(e.New, 0):
		return refuse("the edit of %s has a NUL, and is not text", e.Path)
	}
	return nil
}

// apply returns the files that some edits change, in their order.
func (s *Snapshot) apply(ctx context.Context, edits []Edit) ([]File, error) {
	var files []File
	before := map[string]File{}
	for _, e := range edits {
		if _, opened := before[e.Path]; !opened {
			file, err := s.open(ctx, e.Path)
			if err != nil {
				return nil, err
			}
			files, before[e.Path] = append(files, file), file
		}
		if err := files[slices.IndexFunc(files, func(f File) bool { return f.Path == e.Path })].edit(e); err != nil {
			return nil, err
		}
	}
	files = slices.DeleteFunc(files, func(f File) bool { return f == before[f.Path] })
	for _, f := range files {
		if slices.ContainsFunc(files, func(other File) bool { return strings.HasPrefix(other.Path, f.Path+"/") }) {
			return nil, refuse("%s cannot be both a file and a folder", f.Path)
		}
	}
	if len(files) == 0 {
		return nil, refuse("the edits change nothing, so there is nothing to propose")
	}
	return files, nil
}

// open returns a file that does not exist as one that is deleted.
func (s *Snapshot) open(ctx context.Context, at string) (File, error) {
	found, err := s.find(ctx, at)
	if err != nil || found == nil {
		return File{Path: at, Delete: true}, err
	} else if found.Type() == typeExecutable {
		return File{}, refuse("%s is executable, and CI might run it; ask a person to change it", at)
	}
	text, err := s.text(ctx, *found)
	return File{Path: at, Was: found.ID, Content: text}, err
}

func (f *File) edit(e Edit) error {
	creates := e.Old == "" && !e.Delete
	switch first := strings.Index(f.Content, e.Old); {
	case creates && !f.Delete && f.Content != "":
		return refuse("%s exists; give the text that is to be replaced as old", f.Path)
	case creates:
		f.Content, f.Delete = e.New, false
	case f.Delete:
		return refuse("there is no %s; to make it, give new alone", f.Path)
	case e.Delete:
		f.Content, f.Delete = "", true
	case first < 0:
		return refuse("%s does not have the text of old; read it again", f.Path)
	case first != strings.LastIndex(f.Content, e.Old):
		return refuse("%s has the text of old more than once; add the lines around it", f.Path)
	default:
		f.Content = strings.Replace(f.Content, e.Old, e.New, 1)
	}
	if len(f.Content) > MaxFile {
		return tooLarge(f.Path)
	}
	return nil
}
