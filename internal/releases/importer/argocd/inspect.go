package argocd

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	sigsyaml "sigs.k8s.io/yaml"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

// Only a source whose text mentions Applications is rendered to look for them. Rendering every one
// would take each chart repository, each key and much time.

const (
	maxFileBytes = 64 << 20
	// applicationsChart is the Argo project's chart of nothing but Applications.
	applicationsChart = "argocd-apps"
	// noFile is where that chart, or inline values, mention them.
	noFile = ""
)

var (
	argoVersion     = regexp.MustCompile(`apiVersion\\?"?:\s*\\?["']?argoproj\.io/`)
	applicationKind = regexp.MustCompile(`kind\\?"?:\s*\\?["']?Application(Set)?\b`)
	projectKind     = regexp.MustCompile(`kind\\?"?:\s*\\?["']?AppProject\b`)
	clusterSecret   = regexp.MustCompile(`argocd\.argoproj\.io/secret-type"?:\s*["']?cluster`)
)

func mentionsArgo(text []byte) bool {
	return argoVersion.Match(text) && (applicationKind.Match(text) || projectKind.Match(text)) || clusterSecret.Match(text)
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path))
}

// textOf returns nothing for a file that cannot be read, which rendering the stack will report.
func textOf(path string) []byte {
	if !isRegular(path) {
		return nil
	}
	text, _ := wholefile.Read(path, maxFileBytes)
	return textfile.Clean(text)
}

func fileMentions(path string) bool { return mentionsArgo(textOf(path)) }

// parseLeniently reads YAML as Argo CD, Helm and Kustomize do, and reports whether it could.
func parseLeniently(text []byte, into any) bool {
	return yaml.CheckLimits("", text) == nil && sigsyaml.Unmarshal(text, into) == nil
}

type dependency struct{ Name, Repository string }

func dependenciesOf(chartDir string) []dependency {
	for _, name := range []string{yaml.ChartFile, "requirements.yaml"} {
		var file struct{ Dependencies []dependency }
		if parseLeniently(textOf(filepath.Join(chartDir, name)), &file) && len(file.Dependencies) > 0 {
			return file.Dependencies
		}
	}
	return nil
}

func inspectChart(dir string) inspection {
	in := inspection{seen: map[string]bool{}}
	in.chart(dir)
	return in
}

// An inspection is what the local files of a kustomization or a chart show.
type inspection struct {
	mentionedIn []string
	// escapes is set if a kustomization reads a file outside its folder, which Argo CD must have been set up to allow.
	escapes bool
	seen    map[string]bool
}

func (in *inspection) isNew(path string) bool {
	real, err := yaml.RealPath(path)
	if err != nil || in.seen[real] {
		return false
	}
	in.seen[real] = true
	return true
}

func (in *inspection) file(path string) {
	if fileMentions(path) {
		in.mentionedIn = append(in.mentionedIn, path)
	}
}

func (in *inspection) chart(dir string) {
	if !in.isNew(dir) {
		return
	}
	for _, d := range dependenciesOf(dir) {
		if path, isLocal := strings.CutPrefix(d.Repository, "file://"); isLocal {
			in.chart(filepath.Join(dir, path))
		} else if d.Name == applicationsChart {
			in.mentionedIn = append(in.mentionedIn, noFile)
		}
	}
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, _ fs.DirEntry, _ error) error {
		if isManifestName(path) || filepath.Ext(path) == ".tpl" {
			in.file(path)
		}
		return nil
	})
}

func inspectKustomization(dir string) inspection {
	in := inspection{seen: map[string]bool{}}
	in.kustomization(dir)
	return in
}

var (
	// inputKeys are those of a kustomization under which files and folders are named.
	inputKeys = []string{"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "patchesStrategicMerge",
		"path", "files", "envs", "valuesFile", "additionalValuesFiles", "chartHome"}
	fileKey = regexp.MustCompile(`^[^=/]*=`)
)

func (in *inspection) kustomization(dir string) {
	var file map[string]any
	if !in.isNew(dir) || !parseLeniently(textOf(yaml.KustomizationIn(dir)), &file) {
		return
	}
	for key, text := range stringsOf("", file) {
		if key == "name" && text == applicationsChart {
			in.mentionedIn = append(in.mentionedIn, noFile)
		}
		text = fileKey.ReplaceAllString(text, "")
		path := filepath.Join(dir, text)
		switch {
		case !slices.Contains(inputKeys, key) || filepath.IsAbs(text):
		case yaml.KustomizationIn(path) != "":
			in.kustomization(path)
		case isRegular(path):
			in.escapes = in.escapes || !filepath.IsLocal(text)
			in.file(path)
		case key == "chartHome":
			in.escapes = in.escapes || !filepath.IsLocal(text)
			in.chart(path)
		}
	}
	if file["helmCharts"] != nil {
		in.chart(filepath.Join(dir, "charts"))
	}
}

// stringsOf yields each string in a value, with the nearest key above it.
func stringsOf(key string, value any) iter.Seq2[string, string] {
	var walk func(key string, value any, yield func(string, string) bool) bool
	walk = func(key string, value any, yield func(string, string) bool) bool {
		switch value := value.(type) {
		case string:
			return yield(key, value)
		case []any:
			return !slices.ContainsFunc(value, func(item any) bool { return !walk(key, item, yield) })
		case map[string]any:
			for key, member := range value {
				if !walk(key, member, yield) {
					return false
				}
			}
		}
		return true
	}
	return func(yield func(string, string) bool) { walk(key, value, yield) }
}
