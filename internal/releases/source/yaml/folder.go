package yaml

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Folder reads the manifests in a folder and below it.
func (o Reader) Folder(ctx context.Context, dir string) (*Result, error) {
	listed, err := o.list(ctx, dir)
	if err != nil {
		return nil, err
	}
	r, b := &Result{Faults: listed.Faults, Warnings: listed.Warnings}, &Budget{Disk: o.Disk, unfilled: o.Unfilled}
	var documents []textfile.Document
	for _, path := range listed.Files {
		data, err := b.ReadFile(path)
		if stop := b.Err(ctx); stop != nil {
			return nil, stop
		}
		if err != nil {
			r.unreadable(path, err)
			continue
		}
		documents = appendDocuments(documents, path, r.Open(ctx, path, data))
	}
	return r.parse(ctx, b, documents)
}

// Gather has the reader's disk record all that [Reader.Folder] would read. It parses and decrypts nothing.
func (o Reader) Gather(ctx context.Context, dir string) error {
	listed, err := o.list(ctx, dir)
	b := &Budget{Disk: o.Disk}
	for i := 0; err == nil && i < len(listed.Files); i++ {
		_, _ = b.ReadFile(listed.Files[i]) // The record has the failure.
		err = b.Err(ctx)
	}
	return err
}

// A listing is what a walker has found.
type listing struct {
	Files, Warnings []string
	Faults          textfile.Faults
}

func (o Reader) list(ctx context.Context, dir string) (listing, error) {
	return disk.Value(o.Disk, "folder "+dir, func() (listing, error) {
		filter, err := o.Globs.Filter()
		if err != nil {
			return listing{}, err
		}
		root, err := RealPath(dir)
		if err != nil {
			return listing{}, textfile.WithoutPath(err)
		}
		w := walker{dir: dir, root: root, filter: filter, seen: map[string]bool{root: true}}
		err = w.folder(ctx, dir, root)
		return listing{w.files, w.Warnings, w.Faults}, err
	})
}

// A walker lists a folder's manifests, and adds up their sizes before any is read.
type walker struct {
	Result
	dir, root string
	filter    Filter
	seen      map[string]bool // by real path, so that links cause no loops or repeats
	files     []string
	size      int64
}

// folder and entry take each path twice: as the user would type it, and with
// its links resolved.
func (w *walker) folder(ctx context.Context, dir, real string) error {
	entries, err := os.ReadDir(real)
	if err != nil {
		w.unreadable(dir, err)
	}
	for _, e := range entries {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if strings.HasPrefix(e.Name(), ".") || e.Type().IsRegular() && !isManifestName(e.Name()) {
			continue
		}
		if err := w.entry(ctx, filepath.Join(dir, e.Name()), filepath.Join(real, e.Name()), e.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(ctx context.Context, path, real string, mode fs.FileMode) error {
	info, err := confine.Stat(real)
	if err == nil && mode&fs.ModeSymlink != 0 {
		real, err = filepath.EvalSymlinks(real)
	}
	rel, _ := filepath.Rel(w.dir, path) // path was made by joining to dir
	switch {
	case w.filter.Excludes(rel), (err != nil || !info.IsDir()) && !w.filter.Takes(rel):
		return nil
	case err != nil && isManifestName(path):
		w.unreadable(path, err)
		return nil
	case err != nil:
		w.Warn(path, textfile.Faultf(0, "skipped, because it cannot be followed: %v", textfile.WithoutPath(err)))
		return nil
	case w.seen[real], !info.IsDir() && !isManifestName(path):
		return nil
	}
	w.seen[real] = true

	switch {
	case info.Mode().IsRegular():
		w.files = append(w.files, path)
		if w.size += info.Size(); w.size > maxSourceBytes {
			return errTooLarge
		}
	case !info.IsDir():
		w.Refuse(path, "", textfile.Faultf(0, "not a regular file; remove it, or name it as the source"))
	case contains(real, w.root):
		w.Warn(path, textfile.Faultf(0, "skipped, because it links to a folder above the source"))
	case KustomizationIn(real) != "" && w.filter.Takes(filepath.Join(rel, filepath.Base(KustomizationIn(real)))):
		w.Refuse(KustomizationIn(path), "", textfile.Faultf(0, "a kustomization inside a folder of plain manifests; "+
			"name its folder as the source, or list it in a kustomization.yaml at the top"))
	case IsChart(real) && w.filter.Takes(filepath.Join(rel, ChartFile)):
		w.Refuse(filepath.Join(path, ChartFile), "", textfile.Faultf(0, "a Helm chart inside a folder of plain manifests; move it out"))
	default:
		return w.folder(ctx, path, real)
	}
	return nil
}

// unreadable is a fault, not a warning: the missing objects would be pruned.
func (r *Result) unreadable(path string, err error) {
	r.Refuse(path, "", textfile.Faultf(0, "cannot be read: %v; repair or remove it", textfile.WithoutPath(err)))
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// RealPath is absolute, and has no links.
func RealPath(path string) (string, error) { return disk.Own.RealPath(path) }

func contains(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// ChartFile marks a chart's folder.
const ChartFile = "Chart.yaml"

// KustomizationNames mark a kustomization's folder.
var KustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// IsChart reports a chart's folder.
func IsChart(dir string) bool { return IsFile(filepath.Join(dir, ChartFile)) }

// KustomizationIn returns the path of dir's kustomization file, or "".
func KustomizationIn(dir string) string { return KustomizationOn(disk.Own, dir) }

// KustomizationOn is [KustomizationIn] for any disk.
func KustomizationOn(d *disk.Disk, dir string) string {
	for _, name := range KustomizationNames {
		if path := filepath.Join(dir, name); d.IsFile(path) {
			return path
		}
	}
	return ""
}

// IsFile reports anything that exists and is no folder.
func IsFile(path string) bool { return disk.Own.IsFile(path) }
