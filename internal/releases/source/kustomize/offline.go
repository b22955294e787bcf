package kustomize

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

// recordedFiles finds paths on a disk that records or replays. What it embeds is empty.
type recordedFiles struct {
	filesys.FileSystem
	disk *disk.Disk
}

func (f recordedFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	real, err := f.disk.RealPath(filepath.Clean(path))
	if err != nil {
		return "", "", fmt.Errorf("evalsymlink failure on '%s' : %w", path, err)
	} else if f.disk.IsFile(real) {
		return filesys.ConfirmedDir(filepath.Dir(real)), filepath.Base(real), nil
	}
	return filesys.ConfirmedDir(real), "", nil
}

// offline keeps Kustomize from calling a server or running git, which no option of its own does. It
// stands between Kustomize and all files, after the entries that Lockstep fetches have become paths, and
// withholds a file that still has an address. It reads with Kustomize's own parsers, so that no spelling gets past it.
//
// Only a kustomization and the settings of a built-in plugin can name a file. Such settings may be the
// output of another kustomization, which could put an address together, so that may only list resources.
type offline struct {
	filesys.FileSystem
	k *buildFiles
	// folders has those whose kustomization a real path is.
	folders map[string][]string
	// settings has the files and folders that hold the settings of plugins.
	settings map[string]bool
}

func newOffline(k *buildFiles, files filesys.FileSystem) *offline {
	return &offline{files, k, map[string][]string{}, map[string]bool{}}
}

func (o *offline) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	dir, name, err := o.FileSystem.CleanedAbs(path)
	if real := dir.Join(name); isKustomizationName(path) && !slices.Contains(o.folders[real], filepath.Dir(path)) {
		o.folders[real] = append(o.folders[real], filepath.Dir(path))
	}
	return dir, name, err
}

func isKustomizationName(path string) bool {
	return slices.Contains(yaml.KustomizationNames, filepath.Base(path))
}

func (o *offline) ReadFile(path string) ([]byte, error) {
	text, err := o.FileSystem.ReadFile(path)
	if err != nil {
		return nil, err
	}
	cause := ""
	if o.settings[path] {
		cause, _ = checkSettings(text)
	}
	folders := o.folders[path]
	if isKustomizationName(path) && !slices.Contains(folders, filepath.Dir(path)) {
		folders = append(slices.Clip(folders), filepath.Dir(path))
	}
	for i := 0; cause == "" && i < len(folders); i++ {
		cause = o.checkKustomization(folders[i], text)
	}
	if cause != "" {
		return nil, o.k.refuseToSend(o.k.typed(path), 0, cause)
	}
	return text, nil
}

const hasAddress = "it has an address that a worker would have to fetch; " +
	`write the field's name as Kustomize documents it, and start a path that looks like an address with "./"`

// checkKustomization returns the cause of a refusal, or "".
func (o *offline) checkKustomization(dir string, text []byte) string {
	var k types.Kustomization
	if k.Unmarshal(text) != nil {
		return "" // Kustomize fails in the same way.
	}
	k.FixKustomization()
	if written, err := json.Marshal(k); err != nil || namesURL(written) {
		return hasAddress
	}
	var settings []string
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if cause, inline := checkSettings([]byte(entry)); cause != "" {
			return cause
		} else if !inline {
			settings = append(settings, entry)
		}
	}
	// Without a slash or a colon, it has no repository's path.
	isRepository := func(entry string) bool { return isRemote(entry) && strings.ContainsAny(entry, "/:") }
	if slices.ContainsFunc(slices.Concat(k.Resources, k.Components, settings), isRepository) {
		return hasAddress
	}
	if o.settings[dir] {
		settings = k.Resources
		written, _ := json.Marshal(k)
		listing, _ := json.Marshal(types.Kustomization{TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources})
		if !slices.Equal(written, listing) {
			return "a worker takes generators and transformers only from a kustomization that has nothing but resources; list their files"
		}
	}
	for _, path := range settings {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		in, name, _ := o.FileSystem.CleanedAbs(path)
		o.settings[path], o.settings[in.Join(name)] = true, true
	}
	return ""
}

// checkSettings also reports whether Kustomize takes the text for settings.
func checkSettings(text []byte) (cause string, parsed bool) {
	settings, err := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory()).NewResMapFromBytes(text)
	if err != nil {
		return "", false
	}
	for _, r := range settings.Resources() {
		if written, err := r.MarshalJSON(); err == nil && namesURL(written) {
			return hasAddress, true
		}
	}
	return "", true
}

// namesURL reports JSON with a URL in a field that names files.
func namesURL(written []byte) bool {
	var search func(v any, isPath bool) bool
	search = func(v any, isPath bool) bool {
		switch v := v.(type) {
		case string:
			_, keyed, _ := strings.Cut(v, "=")
			return isPath && (isWeb(v) || isWeb(keyed))
		case []any:
			return slices.ContainsFunc(v, func(item any) bool { return search(item, isPath) })
		case map[string]any:
			for key, inner := range v {
				if key != "annotations" && key != "commonAnnotations" && search(inner, namesFiles(key)) {
					return true
				}
			}
		}
		return false
	}
	var document any
	return json.Unmarshal(written, &document) != nil || search(document, false)
}

func isWeb(entry string) bool {
	u, err := url.Parse(entry)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https")
}

var fileFields = slices.Collect(maps.Keys(fieldRoles))

// namesFiles takes a field's name in any case, as Kustomize does.
func namesFiles(field string) bool { return slices.ContainsFunc(fileFields, equalFold(field)) }

func equalFold(a string) func(string) bool {
	return func(b string) bool { return strings.EqualFold(a, b) }
}
