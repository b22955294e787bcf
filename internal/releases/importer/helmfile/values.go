package helmfile

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
)

// values carries over a chart's values. Secrets come last, and so win.
func (x *entry) values() {
	for _, key := range []string{"values", "secrets"} {
		for _, item := range x.list(key) {
			name, isName := item.(string)
			switch {
			case key == "secrets" && (!isName || isTemplate(name) || isRemote(name)):
				x.refuse("an entry of secrets is inline, remote or a template; make it a plain SOPS file beside the helmfile")
			case isRemote(name):
				x.remoteValues(name)
			default:
				x.localValues(key, item)
			}
		}
	}
	x.referToSecrets()
	escape := strings.NewReplacer("{", `\{`, "}", `\}`, ",", `\,`).Replace
	for _, key := range []string{"set", "setString"} {
		for _, set := range x.each(key) {
			var items []string
			for _, item := range set.list("values") {
				items = append(items, escape(fmt.Sprint(item)))
			}
			x.refuseReferences(x.From, map[string]any(set))
			s, isSecret := x.env.secrets[set.text("value")]
			switch name := escape(set.text("name")); {
			case isSecret && x.setsOnce(set.text("name")):
				x.Options.Add("valuesFrom", s.at(name))
			case set.text("value") != "":
				x.Options.Add(key, name+"="+escape(set.text("value")))
			case set.text("file") != "" && key == "set":
				x.Options.Add("setFile", importer.AssignedPath{Key: name, Path: x.path(x.state.file(set.text("file")))})
			case len(items) > 0:
				x.Options.Add(key, name+"={"+strings.Join(items, ",")+"}")
			}
		}
	}
}

func (x *entry) localValues(key string, item any) {
	f := x.load(key, item)
	switch {
	case f.path != "" && x.mayMiss(key):
		x.Options.Add("values", importer.OptionalPath(f.path))
	case f.path != "":
		x.Options.Add("values", importer.Path(f.path))
	default:
		for _, d := range f.documents {
			x.Options.Add("values", d)
		}
	}
}

func (x *entry) remoteValues(location string) {
	u, err := url.Parse(location)
	repository, path, ref, isGit := gitLocation(location)
	switch {
	case isTemplate(path) || err == nil && isTemplate(u.Path):
		x.refuse("a template among its values is remote; copy it beside the helmfile")
	case hasCredentials(location):
		x.refuse("the URL of a values file has credentials; remove them, or copy the file beside the helmfile")
	case isGit && ref != "":
		x.Options.Add("values", repository+"//"+path+"?ref="+url.QueryEscape(ref))
	case isGit:
		x.Options.Add("values", repository+"//"+path)
	case err == nil && (u.Scheme == "https" || u.Scheme == "http"):
		x.Options.Add("values", location)
	default:
		x.refuse("a stack reads values over HTTP and from Git only; copy the file beside the helmfile")
	}
}

// A file is an entry of values or of patches.
type file struct {
	// path is set if a stack can refer to it as it stands.
	path      string
	documents []map[string]any
}

func (x *entry) mayMiss(key string) bool {
	handler := x.text("missingFileHandler")
	if key != "secrets" {
		handler = cmp.Or(handler, x.state.text("missingFileHandler"))
	}
	return handler != "" && handler != "Error"
}

func (x *entry) pattern(key, name string) string {
	if key == "values" || key == "secrets" {
		name = x.text("valuesPathPrefix") + name
	}
	return x.state.file(name)
}

// find returns the files that an entry of a list names.
func (x *entry) find(key, name string) (paths []string) {
	if name != "" && !isRemote(name) {
		paths, _ = filepath.Glob(x.pattern(key, name))
	}
	return paths
}

func (x *entry) load(key string, item any) (f file) {
	name, isName := item.(string)
	if !isName {
		x.refuseReferences(x.From, item)
		if m, _ := item.(map[string]any); len(m) > 0 {
			f.documents = append(f.documents, m)
		}
		return f
	}
	paths := x.find(key, name)
	switch {
	case len(paths) > 1:
		x.refuse("%s matches several files, which helmfile refuses too; list them", name)
		return f
	case len(paths) == 0 && !x.mayMiss(key):
		x.refuse("%s, among its %s, is not a local file; correct the path, or remove it", name, key)
		return f
	case len(paths) == 0 && (isTemplate(name) || strings.ContainsAny(name, "*?[") || x.env.fetched(x.state.path)):
		return f
	case len(paths) == 0:
		return file{path: x.pattern(key, name)}
	case key == "secrets":
		return file{path: string(x.path(paths[0]))}
	}
	at := importer.Origin{File: shown(paths[0])}
	text, err := x.rendered[paths[0]], error(nil)
	if !isTemplate(paths[0]) {
		text, err = readFile(paths[0])
	}
	if err == nil {
		f.documents, err = documents(text)
	}
	if err != nil {
		x.env.Refuse(at, "%v; check it with helmfile template", err)
	}
	if bytes.Contains(text, []byte("ref+")) {
		at.Line = x.env.r.scan.read(paths[0]).find(referenceLine, 1)
		for _, d := range f.documents {
			x.refuseReferences(at, d)
		}
	}
	if !isTemplate(paths[0]) && !x.env.fetched(paths[0]) {
		f.path = paths[0]
	}
	return f
}

var (
	reference     = regexp.MustCompile(`ref\+([a-z0-9]+)://`)
	referenceLine = regexp.MustCompile(`^[^#]*ref\+`)
)

// refuseReferences refuses what helmfile would have vals fetch.
func (x *entry) refuseReferences(at importer.Origin, tree any) {
	first := ""
	texts(tree, func(text string) {
		if found := reference.FindStringSubmatch(text); found != nil && (first == "" || found[1] < first) {
			first = found[1]
		}
	})
	if first != "" {
		x.env.Refuse(at, "a stack does not fetch a ref+%s:// value; %s", first, moveSecret)
	}
}

// fetched reports whether a file came with a remote helmfile, and so is gone after the import.
func (e *environment) fetched(path string) bool {
	return strings.Contains(path, filepath.Base(e.r.temp))
}

// path refers to a file that the stack will read.
func (x *entry) path(path string) importer.Path {
	if x.env.fetched(path) {
		x.refuse("it uses %s of a remote helmfile; check that repository out, and name the helmfile by its path", filepath.Base(path))
	}
	return importer.Path(path)
}
