package chart

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// entryWeight is charged for each entry of a folder, as a header is in an archive.
const entryWeight = 512

var errLargeFolder = fmt.Errorf("its files are larger than the limit of %d MiB; leave some out with .helmignore", maxExpanded>>20)

// A folderReader reads a chart's folder as Helm does, but asks .helmignore about a
// link before it needs the link's target.
type folderReader struct {
	root  string
	rules *ignore.Rules
	size  int64
	files []*archive.BufferedFile
}

func loadFolder(folder string) (*helm.Chart, error) {
	if err := confine.File(folder); err != nil {
		return nil, err
	}
	rules, err := readIgnoreFile(folder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct it", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	r := folderReader{root: folder, rules: rules}
	if err := r.readFolder("", nil); err != nil {
		return nil, err
	}
	return loadFiles(r.files, "correct the chart")
}

func readIgnoreFile(folder string) (*ignore.Rules, error) {
	raw, err := readInput(context.Background(), filepath.Join(folder, ignore.HelmIgnore), nil)
	if errors.Is(err, fs.ErrNotExist) {
		return ignore.Empty(), nil
	}
	if err != nil {
		return nil, err
	}
	// Helm takes a file in an old code page, byte for byte.
	if text, err := textfile.Decode(ignore.HelmIgnore, raw); err == nil {
		raw = text
	}
	return ignore.Parse(bytes.NewReader(raw))
}

// readFolder takes the folders that it is in, to find a loop of links.
func (r *folderReader) readFolder(name string, above []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(r.root, name))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := r.readEntry(path.Join(name, entry.Name()), entry, above); err != nil {
			return err
		}
	}
	return nil
}

func (r *folderReader) readEntry(name string, entry fs.DirEntry, above []fs.FileInfo) error {
	const advice = "repair it, or list it in .helmignore"
	file := filepath.Join(r.root, name)
	info, err := confine.Stat(file)
	if err != nil {
		// What a dangling link would lead to is unknown, so a rule for a folder counts too.
		if link, gone := entry.Info(); gone == nil && (r.rules.Ignore(name, link) || r.rules.Ignore(name, asFolder{link})) {
			return nil
		}
		return fmt.Errorf("%w; %s", err, advice)
	}
	if r.rules.Ignore(name, info) {
		return nil
	}
	r.size += entryWeight
	if !info.IsDir() {
		r.size += info.Size()
	}
	switch {
	case r.size > maxExpanded:
		return errLargeFolder
	case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
		return fmt.Errorf("%s is in a loop of links; %s", name, advice)
	case info.IsDir():
		return r.readFolder(name, append(above, info))
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; %s", name, advice)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("%w; %s", err, advice)
	}
	r.files = append(r.files, chartFile(name, info.ModTime(), data))
	return nil
}

type asFolder struct{ fs.FileInfo }

func (asFolder) IsDir() bool { return true }
