package helmfile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// An environment is what one pass makes of one of helmfile's environments.
type environment struct {
	importer.Platform
	r    *reader
	name string
	pass pass
	// repositories has those of all files, since Helm keeps them in one list.
	repositories map[string]repository
	hasSecrets   bool
	// secrets go by their markers.
	secrets map[string]secret
	// stopped is set if the helmfiles themselves make calls that are refused, so that nothing of them can be used.
	stopped bool
	// skipped has a note for each release that is switched off.
	skipped map[release.OwnedBy]textfile.Fault
}

// An entry is a release of a state.
type entry struct {
	// fields has helmDefaults beneath the release's own.
	fields
	importer.Member
	env     *environment
	state   *state
	context string
	// rendered has the text of each template among its values and patches, by path.
	rendered map[string][]byte
}

func (r *reader) evaluate(ctx context.Context, name string, p pass) (*environment, error) {
	e := &environment{r: r, name: name, pass: p, repositories: map[string]repository{}, skipped: map[release.OwnedBy]textfile.Fault{}}
	e.secrets = map[string]secret{}
	e.stopAt(r.scan.read(r.File))
	if e.stopped {
		return e, nil
	}
	args := append([]string{"--file", r.File, "--environment", name, "--chart", filepath.Join(r.temp, p.name)}, r.Args...)
	states, err := r.build(ctx, p, "", nil, append(args, "--sequential-helmfiles")...)
	if err != nil && strings.Contains(err.Error(), "unknown flag: --sequential-helmfiles") {
		states, err = r.build(ctx, p, "", nil, args...)
	}
	if err != nil && strings.Contains(err.Error(), "hook[") {
		return nil, fmt.Errorf("environment %s: %w; an import gives hooks no cluster, so install helmfile 1.7.1 or later, "+
			"which skips them, or remove the prepare and cleanup hooks", name, err)
	} else if err != nil {
		return nil, fmt.Errorf("environment %s: %w", name, err)
	}
	for _, s := range states {
		e.readState(s)
	}
	if e.stopped {
		return e, nil
	}

	var entries []*entry
	for _, s := range states {
		own := e.entries(s)
		if err := e.render(ctx, s, own); err != nil {
			return nil, err
		}
		entries = append(entries, own...)
	}
	e.place(entries)
	e.orderFiles(entries)
	for _, x := range entries {
		x.settings()
		x.source()
		x.patches()
		e.Members = append(e.Members, x.Member)
	}
	return e, nil
}

func (e *environment) stopAt(t *template) {
	if refused := t.refusals(); len(refused) > 0 {
		e.Refused, e.stopped = append(e.Refused, refused...), true
	}
}

// stateKeys are those that helmfile has applied, or that are read here.
var stateKeys = strings.Fields(`filepath helmBinary kustomizeBinary values environments bases helmDefaults helmfiles kubeContext namespace
	chart repositories commonLabels releases apiVersions kubeVersion templates defaultInherit missingFileHandler missingFileHandlerConfig
	lockFilePath renderedvalues llm`)

func (e *environment) readState(s *state) {
	source := e.r.scan.read(s.path)
	e.stopAt(source)
	own := s.at("environments").at(e.name)
	named := slices.Concat(s.list("bases"), s.list("values"), own.list("values"))
	for _, sub := range s.each("helmfiles") {
		named = append(named, sub.list("values")...)
	}
	for _, name := range named {
		if name, isPath := name.(string); isPath && (strings.HasSuffix(name, ".gotmpl") || slices.Contains(s.list("bases"), any(name))) {
			paths, _ := filepath.Glob(s.file(name))
			for _, path := range paths {
				e.stopAt(e.r.scan.read(path))
			}
		}
	}
	if len(own.list("secrets")) > 0 {
		e.hasSecrets = true
		e.indexSecrets(s, own.list("secrets"))
		e.Leave(source.place("secrets"), "the environment's secrets were not decrypted; a template that compares one with a text saw another")
	}
	for _, repo := range s.each("repositories") {
		e.repositories[repo.text("name")] = repository{repo, s}
	}
	for _, key := range s.set() {
		if key == "hooks" {
			e.leaveHooks(source.place(key), s.each(key))
		} else if !slices.Contains(stateKeys, key) {
			e.Refuse(source.place(key), "%s is not known to this version of Lockstep; remove it", key)
		}
	}
}

// entries returns the releases that are switched on.
func (e *environment) entries(s *state) (entries []*entry) {
	for _, own := range s.each("releases") {
		x := &entry{fields: fields{}, env: e, state: s, rendered: map[string][]byte{}}
		maps.Copy(x.fields, s.at("helmDefaults"))
		// Only a release's own false is a choice.
		delete(x.fields, "wait")
		maps.Copy(x.fields, own)
		x.fields["namespace"] = cmp.Or(s.text("namespace"), own.text("namespace"))
		x.fields["kubeContext"] = cmp.Or(s.text("kubeContext"), own.text("kubeContext"))
		x.context = cmp.Or(x.text("kubeContext"), s.at("environments").at(e.name).text("kubeContext"), s.at("helmDefaults").text("kubeContext"))
		x.Release, x.Namespace = own.text("name"), cmp.Or(x.text("namespace"), "default")
		x.Options, x.From = importer.Options{}, e.r.scan.read(s.path).placeRelease(x.Release)
		note := textfile.Fault{File: x.From.File, Line: x.From.Line, Object: x.From.Object}
		switch {
		case !enabled(own.text("condition"), s.at("renderedvalues")):
			note.Cause = "it is left out, since its condition is false"
		case own["installed"] == false:
			note.Cause = "it is left out, since it has installed: false; uninstall it if it still runs"
		default:
			entries = append(entries, x)
			continue
		}
		e.skipped[x.OwnedBy] = note
	}
	return entries
}

func enabled(condition string, values fields) bool {
	if condition == "" || condition == "true" {
		return true
	}
	keys := strings.Split(condition, ".")
	for _, key := range keys[:len(keys)-1] {
		values = values.at(key)
	}
	return values[keys[len(keys)-1]] == true
}

// place makes a cluster for each context that the releases go to, and resolves their needs.
func (e *environment) place(entries []*entry) {
	var contexts []string
	for _, x := range entries {
		if !slices.Contains(contexts, x.context) {
			contexts = append(contexts, x.context)
		}
	}
	for _, context := range contexts {
		c := importer.Cluster{Name: e.name, Context: context}
		switch {
		case len(contexts) > 1 && context == "":
			e.Leave(importer.Origin{}, "releases that name no kubeContext go to the cluster %s; give it its context with --context", e.name)
		case len(contexts) > 1 && len(e.r.Environments) == 1 && context != e.name:
			c.Name = context
		case len(contexts) > 1:
			c.Name += "-" + context
		}
		e.Clusters = append(e.Clusters, c)
	}
	for _, x := range entries {
		x.Cluster = e.Clusters[slices.Index(contexts, x.context)].Name
		if x.text("namespace") == "" {
			x.leave("it has no namespace, and gets default; pass --namespace if your context has another")
		}
		for _, need := range x.list("needs") {
			parts := strings.Split(fmt.Sprint(need), "/")
			last := len(parts) - 1
			id := release.OwnedBy{Release: parts[last], Namespace: x.Namespace}
			if last > 0 {
				id.Namespace = cmp.Or(parts[last-1], "default")
			}
			if last > 1 && strings.Join(parts[:last-1], "/") != x.context {
				x.leave("it needs a release in another cluster; order the clusters with waves")
			} else {
				x.Needs = append(x.Needs, id)
			}
		}
	}
}

func (x *entry) leave(format string, args ...any)  { x.env.Leave(x.From, format, args...) }
func (x *entry) refuse(format string, args ...any) { x.env.Refuse(x.From, format, args...) }
