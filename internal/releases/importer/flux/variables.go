package flux

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/substitute"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// variables are those of a Kustomization's postBuild.
type variables struct {
	deferred *deferred
	// from has the sources in order, and own what wins over them.
	from []*variableSource
	own  map[string]string
	// given stands in for what is secret or unknown.
	given map[string]string
}

// A variableSource is an entry of substituteFrom.
type variableSource struct {
	keysReference
	user *object
	// order is its place in the list.
	order int
	// keys is nil if the repository lacks the object. Their values are kept only if they are public.
	keys   map[string]string
	secret bool
}

func (c *cluster) variablesOf(k *kustomization) *variables {
	v := &variables{deferred: &c.deferred, own: map[string]string{}, given: c.Vars}
	maps.Copy(v.own, k.spec.PostBuild.Substitute)
	for i, r := range k.spec.PostBuild.SubstituteFrom {
		s := &variableSource{keysReference: r, user: k.object, order: i}
		if o, found := c.find(id{r.Kind, k.Namespace, r.Name}); found {
			s.keys, s.secret = keysOf(o), o.Kind == "Secret" || isEncrypted(o)
		}
		for name := range s.keys {
			if s.secret {
				s.keys[name] = ""
			}
		}
		v.from = append(v.from, s)
	}
	if k.spec.PostBuild.SubstituteStrategy == "Always" && len(v.own) == 0 {
		// A release substitutes only if it has a variable.
		v.own["_"] = ""
	}
	return v
}

// find looks also at what is yet to be applied, since a Kustomization may hold its own variables.
func (c *cluster) find(wanted id) (manifest.Object, bool) {
	if o := c.objects[wanted]; o != nil {
		return o.Object, true
	}
	for _, k := range c.kustomizations {
		for i := 0; k.objects == nil && i < len(k.written); i++ {
			if o := k.written[i]; hasKeys(o) && wanted == (id{o.Kind, o.Namespace, o.Name}) {
				return o, true
			}
		}
	}
	return manifest.Object{}, false
}

func (v *variables) isActive() bool {
	return len(v.own) > 0 || slices.ContainsFunc(v.from, func(s *variableSource) bool { return s.keys == nil || len(s.keys) > 0 })
}

func (v *variables) appliesTo(o manifest.Object) bool {
	const key = kustomizeGroup + "/substitute"
	return v.isActive() && o.Annotations[key] != "disabled" && o.Labels[key] != "disabled"
}

// lookUp returns a variable's value, if it is known, and the sources that a release must read for it. One that is not set is known.
func (v *variables) lookUp(name string) (value string, known bool, from []*variableSource) {
	if value, own := v.own[name]; own {
		return value, true, nil
	}
	for _, s := range slices.Backward(v.from) {
		value, has := s.keys[name]
		if has || s.keys == nil {
			from = append(from, s)
		}
		if has && !s.secret {
			return value, true, from
		} else if has {
			break
		}
	}
	if value, given := v.given[name]; given && from != nil {
		return value, true, nil
	}
	return "", from == nil, from
}

var variableName = regexp.MustCompile(`\$\{#?(\w+)`)

func namesIn(text string) (names []string) {
	for use := range substitute.Uses(text) {
		for _, match := range variableName.FindAllStringSubmatch(use, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

func hasVariables(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "$$")
}

// substitute fills in what is known, and defers the rest.
func (v *variables) substitute(o *object) error {
	if !v.appliesTo(o.written) || !hasVariables(string(o.JSON)) {
		return nil
	}
	// Any variable will do to turn it on.
	values := map[string]string{"_": ""}
	tree := textfile.ParseJSON(o.JSON).Root
	v.deferIn(&tree, values)
	var run substitute.Run
	if err := run.Set(values, false); err != nil {
		return err
	}
	data, err := run.JSON(tree.AppendJSON(nil))
	if err != nil {
		return err
	}
	tree = textfile.ParseJSON(data).Root
	o.Object = yaml.WithContent(yaml.Describe(&tree, o.File), &tree)
	o.Line = o.written.Line
	return nil
}

// deferIn replaces each use of a variable that is not known, and adds the others to values.
func (v *variables) deferIn(node *textfile.Value, values map[string]string) {
	for _, text := range []*string{&node.Key, &node.Text} {
		var done strings.Builder
		rest := *text
		for use := range substitute.Uses(*text) {
			var from []*variableSource
			for _, name := range namesIn(use) {
				value, known, sources := v.lookUp(name)
				if !known {
					from = append(from, sources...)
				} else if substitute.IsName(name) {
					values[name] = value
				}
			}
			before, after, _ := strings.Cut(rest, use)
			// The same text may come earlier, after a "$" that escapes it.
			for (len(before)-len(strings.TrimRight(before, "$")))%2 == 1 && strings.Contains(after, use) {
				var between string
				between, after, _ = strings.Cut(after, use)
				before += use + between
			}
			if from != nil {
				use = v.deferred.add(use, from)
			}
			done.WriteString(before + use)
			rest = after
		}
		*text = done.String() + rest
	}
	for i := range node.Items {
		v.deferIn(&node.Items[i], values)
	}
}

// substituteIn gives the release n those of a Kustomization's variables that text uses, or all if it may use more.
func (c *cluster) substituteIn(k *kustomization, n *node, text string, mayUseMore bool) {
	v, inherited := k.vars, c.deferred.sourcesIn(text)
	if len(inherited) > 0 && !v.isActive() && hasVariables(text) {
		c.refuseDeferred(k.origin(), "patches", text)
	}
	if len(inherited) == 0 && (!v.isActive() || !mayUseMore && !hasVariables(text)) {
		return
	}
	own, used := map[string]string{}, map[*variableSource]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(namesIn(text)))) {
		value, known, from := v.lookUp(name)
		_, isOwn := v.own[name]
		// A generated ConfigMap has no manifest to refer to.
		if known && (isOwn || from == nil && value != "" || len(from) == 1 && !c.hasManifest(from[0])) {
			own[name] = value
			continue
		}
		for _, s := range from {
			used[s] = true
		}
	}
	from := slices.DeleteFunc(slices.Clone(v.from), func(s *variableSource) bool { return !used[s] && !mayUseMore })
	if mayUseMore {
		maps.Copy(own, v.own)
	}
	// Defaults and escapes are filled in only if there is some variable.
	if len(own) == 0 && !slices.ContainsFunc(slices.Concat(inherited, from), func(s *variableSource) bool { return !s.Optional }) {
		if len(v.own) > 0 || slices.ContainsFunc(v.from, func(s *variableSource) bool { return !s.Optional || len(s.keys) > 0 }) {
			own["_"] = ""
		}
	}
	for name, value := range own {
		key := "substitute"
		if sources := c.deferred.sourcesIn(value); sources != nil {
			key, value, inherited = "substituteNested", strings.ReplaceAll(value, "$", "$$"), append(inherited, sources...)
		}
		if n.options[key] == nil {
			n.options[key] = map[string]any{}
		}
		n.options[key].(map[string]any)[name] = value
	}
	c.referToAll(n, inherited, from)
}

// referToAll lists the sources of an earlier Kustomization below the release's own.
func (c *cluster) referToAll(n *node, inherited, own []*variableSource) {
	slices.SortStableFunc(inherited, func(a, b *variableSource) int { return a.order - b.order })
	all := slices.Concat(inherited, own)
	for i, s := range all {
		if !slices.ContainsFunc(all[i+1:], func(later *variableSource) bool { return later.id() == s.id() }) {
			o := c.objects[s.id()]
			n.options.Add("substituteFrom", c.refer(s.user, n, s.keysReference, o != nil && o.isAsWritten()))
		}
	}
}

func (s *variableSource) id() id { return id{s.Kind, s.user.Namespace, s.Name} }

func (c *cluster) hasManifest(s *variableSource) bool {
	o := c.objects[s.id()]
	return o != nil && o.isAsWritten() && nameInFile(o) != ""
}

// addSubstitution covers the objects that a Kustomization's release keeps.
func (c *cluster) addSubstitution(k *kustomization, kept []*object) {
	var text strings.Builder
	mayUseMore := k.incomplete
	for _, o := range kept {
		if k.vars.appliesTo(o.written) || c.deferred.occursIn(string(o.written.JSON)) {
			text.Write(o.written.JSON)
			mayUseMore = mayUseMore || isEncrypted(o.written) && !isEncryptedInput(o)
		}
	}
	c.substituteIn(k, &k.node, text.String(), mayUseMore)
}
