package helmfile

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// render has helmfile evaluate the templates among the entries' values and patches.
//
// Its own commands for that merge the files, leave out patches, and fetch the secrets that files refer to. So it is given
// a helmfile of the same releases and values, whose setTemplate has each file's text. That resolves paths from
// the working folder, so templates that may use one get a run for each of their folders.
func (e *environment) render(ctx context.Context, s *state, entries []*entry) error {
	byFolder := map[string]map[*entry][]string{}
	for _, x := range entries {
		for _, key := range []string{"values", "jsonPatches", "strategicMergePatches", "transformers"} {
			for _, item := range x.list(key) {
				name, _ := item.(string)
				paths := x.find(key, name)
				if len(paths) != 1 || !isTemplate(paths[0]) {
					continue
				}
				t, dir := e.r.scan.read(paths[0]), filepath.Dir(s.path)
				if refused := t.refusals(); len(refused) > 0 {
					e.Refused = append(e.Refused, refused...)
					continue
				} else if t.relative {
					dir = filepath.Dir(t.path)
				}
				if byFolder[dir] == nil {
					byFolder[dir] = map[*entry][]string{}
				}
				byFolder[dir][x] = append(byFolder[dir][x], t.path)
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byFolder)) {
		some := slices.DeleteFunc(slices.Clone(entries), func(x *entry) bool { return byFolder[dir][x] == nil })
		err := e.renderIn(ctx, dir, s, some, byFolder[dir])
		if err == nil {
			continue
		} else if ctx.Err() != nil {
			return err
		}
		// The error names a release, but not its file.
		for _, x := range some {
			for _, path := range byFolder[dir][x] {
				if err := e.renderIn(ctx, dir, s, []*entry{x}, map[*entry][]string{x: {path}}); err != nil {
					return fmt.Errorf("%s, for release %s in environment %s: %w", shown(path), x.Release, e.name, templateError(err))
				}
			}
		}
		return err
	}
	return nil
}

func isTemplate(path string) bool { return strings.HasSuffix(path, ".gotmpl") }

func templateError(err error) error {
	if strings.Contains(err.Error(), "recursive references can't be resolved") {
		return errors.New("it gives another result each time; replace what is random, or the time, with a fixed value")
	}
	if _, cause, found := strings.Cut(err.Error(), "error calling tpl: template: stringTemplate:"); found {
		return errors.New("line " + cause)
	}
	return err
}

func (e *environment) renderIn(ctx context.Context, dir string, s *state, entries []*entry, paths map[*entry][]string) error {
	var releases []fields
	for _, x := range entries {
		var sets []fields
		for _, path := range paths[x] {
			sets = append(sets, fields{"name": "text", "value": fmt.Sprintf("{{ tpl (readFile %q) . | b64enc }}", path)})
		}
		own := fields{"installed": false, "setTemplate": sets}
		for _, key := range []string{"name", "namespace", "chart", "version", "labels", "kubeContext"} {
			own[key] = x.fields[key]
		}
		releases = append(releases, own)
	}
	own := fields{"values": []any{s.at("renderedvalues")}, "kubeContext": s.at("environments").at(e.name).text("kubeContext")}
	if s.at("renderedvalues") == nil {
		delete(own, "values")
	}
	head, err := yaml.Marshal(fields{"environments": fields{e.name: own}})
	if err != nil {
		return err
	}
	body, err := yaml.Marshal(fields{"releases": releases, "namespace": s.text("namespace"), "kubeContext": s.text("kubeContext")})
	if err != nil {
		return err
	}
	p := pass{e.pass.name, append(slices.Clone(e.pass.environ), "HELMFILE_NAMESPACE=", "HELMFILE_KUBE_CONTEXT=")}
	states, err := e.r.build(ctx, p, dir, slices.Concat(head, []byte("---\n"), body), "--file", "-", "--environment", e.name)
	if err != nil {
		return err
	}
	unexpected := errors.New("helmfile did not evaluate the templates; install helmfile 1 or later")
	if len(states) != 1 || len(states[0].list("releases")) != len(entries) {
		return unexpected
	}
	for i, result := range states[0].each("releases") {
		x, sets := entries[i], result.each("set")
		if len(sets) != len(paths[x]) {
			return unexpected
		}
		for j, path := range paths[x] {
			if x.rendered[path], err = base64.StdEncoding.DecodeString(sets[j].text("value")); err != nil {
				return unexpected
			}
		}
	}
	return nil
}
