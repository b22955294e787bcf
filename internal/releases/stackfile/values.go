package stackfile

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/chart"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/valuesfrom"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

var valuesFromShape = shape{"an entry of valuesFrom",
	[]string{"secret", "configMap", "namespace", "file", "optional", "key", "targetPath", "literal"}}

// layerOf takes an entry of values.
func (p placer) layerOf(s setting, text string) chart.Layer {
	if s.Kind == yaml.MappingNode {
		return chart.Layer{JSON: text, Origin: textfile.Place(p.path, s.Line)}
	}
	return p.valuesFileOf(s, text, false)
}

func (p placer) valuesFileOf(s setting, text string, optional bool) chart.Layer {
	if rest, marked := strings.CutPrefix(text, "optional:"); marked {
		text, optional = strings.TrimLeft(rest, " "), true
	}
	layer := chart.Layer{Origin: textfile.Place(p.path, s.Line), Optional: optional}
	switch name, inChart := strings.CutPrefix(text, "chart://"); {
	case name == "" || inChart && (filepath.IsAbs(name) || strings.HasPrefix(name, "/")):
		p.refuse(s.Node, "%s needs the path of a file, which after chart:// starts at the chart's folder", s.name)
	case inChart:
		layer.InChart = name
	case isFileInGit(text):
		if _, err := git.Parse(text, "", ""); err != nil {
			p.refuse(s.Node, "%s: %v", s.name, err)
		}
		layer.InGit = text
	case optional && isURL(text):
		p.refuse(s.Node, "a URL cannot be optional, unless it is that of a file in Git, such as https://HOST/REPO.git//PATH")
	case optional && !p.exists(p.join(text)):
		layer.File = p.join(text)
	default:
		return chart.Layer{File: p.fileOrURL(s, text, "values file")}
	}
	return layer
}

// isFileInGit wants REPOSITORY//PATH. Other URLs of Git are for Helm's plugins.
func isFileInGit(text string) bool {
	location, _, _ := strings.Cut(text, "?")
	repository, _, hasPath := strings.Cut(strings.Replace(location, "://", ":", 1), "//")
	return hasPath && (git.IsAddress(text) || git.IsAddress(repository))
}

func (r *reader) valuesFrom(f field) *template {
	m, ok := r.mapping(f, valuesFromShape)
	if !ok {
		return nil
	}
	has := func(key string) bool { return m.get(key).given() }
	switch {
	case has("secret") || has("configMap") || !has("file"):
		r.checkReference(m)
	case len(m.misspelt) == 0 && (has("key") && !has("targetPath") || has("namespace")):
		r.refuse(m.Node, `key and namespace are for an object in the file; name one as "secret" or "configMap", or give key a targetPath`)
	}
	if has("literal") && !has("targetPath") && len(m.misspelt) == 0 {
		r.refuse(m.Node, "literal is for the value at a targetPath; add one, or remove literal")
	}
	return r.flatJSON(f, m, "optional", "literal")
}

func (p placer) valuesFromOf(s setting, text string) valuesfrom.Entry {
	var w struct {
		writtenReference
		Key, TargetPath *string
		Literal         bool
	}
	_ = json.Unmarshal([]byte(text), &w) // flatJSON wrote it.
	e := valuesfrom.Entry{Literal: w.Literal}
	if w.Secret == nil && w.ConfigMap == nil && w.File != nil {
		e.Ref.Origin, e.File = textfile.Place(p.path, s.Line), p.valuesFileOf(s, *w.File, w.Optional)
	} else {
		e.Ref = p.referenceOf(s, text)
	}
	if w.Key != nil {
		e.Key = *w.Key
	}
	if w.TargetPath != nil {
		e.TargetPath = *w.TargetPath
	}
	if w.Key != nil && e.Key == "" {
		p.refuse(s.Node, "key is empty; give its variable a value")
	}
	if w.TargetPath != nil && !valuesfrom.IsTargetPath(e.TargetPath) {
		p.refuse(s.Node, `targetPath %.80q is malformed; write a key as for set, such as a.b[0].c, with "\." for a dot in a name`, e.TargetPath)
	}
	return e
}
