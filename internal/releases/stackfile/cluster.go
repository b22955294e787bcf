package stackfile

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A member is a Cluster while the file is being read.
type member struct {
	Cluster
	// doubtful is set if a fault may have cost it a label. Which wave it is in
	// is then unknown, and is not a second fault.
	doubtful bool
	// foundIn is empty for one that is listed by its name.
	foundIn string
	vars    map[string]definition
	// values has the variables that have been looked up.
	values map[string]*value
}

var clusterKinds = []string{"context", "target", "pattern", "clusterAPI", "targets"}

// unlisted returns the clusters of a stack that lists none.
func (r *reader) unlisted(ctx context.Context, file mapping) []member {
	if slices.Contains(file.misspelt, "clusters") {
		return []member{{doubtful: true}}
	}
	var members []member
	for _, name := range r.options.Chosen {
		entry := member{Cluster: Cluster{Context: name, Target: slices.Contains(r.options.ChosenTargets, name)}}
		members = append(members, r.discover(ctx, entry, mapping{}, nil)...)
	}
	if len(members) == 0 {
		r.stop(r.options.BadKubeconfig)
		return make([]member, 1)
	}
	return members
}

func (r *reader) clusters(ctx context.Context, file mapping) []member {
	list := r.require(file, "clusters")
	before := r.refusals
	items := r.boundedList(list, maxClusters)
	if list.given() && len(items) == 0 && r.refusals == before {
		r.refuse(list.Node, `clusters is empty; list at least one, as in "- context: east"`)
	}
	inKubeconfig := sets.New(r.options.Contexts...)
	var members []member
	index := map[string]int{}
	for i, item := range items {
		// An alias is told from what it repeats by its own line.
		entry, m := r.cluster(item, list.Content[i].Line, isStack(file))
		if !entry.Target {
			r.checkContext(m.get("context"), entry.Context, inKubeconfig)
		}
		if i == 0 && entry.foundIn != "" && !file.get("home").given() && !slices.Contains(file.misspelt, "home") {
			r.refuseLine(entry.Line, `the first cluster is discovered, so it could change, and the home must not; add the key "home"`)
		}
		for _, c := range r.discover(ctx, entry, m, inKubeconfig) {
			at, twice := index[c.Context]
			switch {
			case !twice || c.Context == "":
				index[c.Context], members = len(members), append(members, c)
			case c.Target != members[at].Target:
				r.refuseLine(c.Line, "%.253q is a %s here and a %s on line %d, and a name can be only one; remove an entry, or rename the context",
					c.Context, c.Kind(), members[at].Kind(), members[at].Line)
			case c.foundIn == "" && members[at].foundIn == "":
				r.refuseLine(c.Line, "%s %.253q is already listed on line %d; remove one", c.Kind(), c.Context, members[at].Line)
			case c.foundIn == "":
				members[at] = c
			case members[at].foundIn != "" && members[at].foundIn != c.foundIn:
				r.refuseLine(c.Line, "this entry and that of line %d each find a cluster named %.253q; narrow one of them",
					members[at].Line, c.Context)
			}
		}
		if len(members) > maxClusters {
			r.refuseLine(entry.Line, "with this entry there are %d clusters, and the limit is %d; use fewer", len(members), maxClusters)
			return nil
		}
	}
	return members
}

func (r *reader) checkContext(f field, context string, inKubeconfig sets.Set[string]) {
	if context != "" && r.options.Contexts != nil && !inKubeconfig.Has(context) {
		r.refuse(f.Node, "context %.253q is not in the kubeconfig; %s", context,
			r.suggest(context, r.options.Contexts, `"kubectl config get-contexts" lists those that are`))
	}
}

func (r *reader) homeFirst(f field, members []member) []member {
	home, ok := r.word(f)
	if !ok {
		return members
	}
	var listed []string
	for i, c := range members {
		if c.Context == home {
			return slices.Concat(members[i:i+1], members[:i], members[i+1:])
		}
		listed = append(listed, c.Context)
	}
	if len(listed) > 0 && !slices.Contains(listed, "") {
		r.refuse(f.Node, "home %.253q is not among the clusters; %s", home, r.suggest(home, listed, "name the context of one"))
	}
	return members
}

// cluster reads an entry, which may stand for several.
func (r *reader) cluster(item field, line int, inStack bool) (member, mapping) {
	before := r.refusals
	c := member{Cluster: Cluster{Line: line}}
	m, ok := r.mapping(item, clusterShape)
	if !ok {
		c.doubtful = true
		return c, m
	}
	kinds := slices.DeleteFunc(slices.Clone(clusterKinds), func(kind string) bool { return !m.get(kind).given() })
	c.Target = m.get("target").given() || m.get("targets").given()
	switch {
	case len(kinds) > 1:
		r.refuse(m.Node, "this entry has %s, but may have only one of them; make an entry of each", strings.Join(kinds, " and "))
	case len(kinds) == 1 && kinds[0] == c.Kind():
		c.Context, _ = r.word(m.get(c.Kind()))
	case len(kinds) == 1:
		c.foundIn, r.discovers = kinds[0], true
	case !slices.ContainsFunc(m.misspelt, func(key string) bool { return slices.Contains(clusterKinds, key) }):
		c.Context, _ = r.word(r.require(m, "context"))
	}
	c.Labels, c.vars = r.labels(m.get("labels")), r.vars(m.get("vars"))
	c.doubtful = r.refusals > before
	if inStack {
		for _, f := range []field{m.get("values"), m.get("source")} {
			if f.given() {
				r.refuse(f.Node, "in a stack, %s belongs to a release; give the cluster vars, or give the release an override", f.name)
			}
		}
		return c, m
	}
	for _, item := range r.oneOrMore(m.get("values")) {
		c.Values = append(c.Values, r.valuesFile(item))
	}
	c.Source = r.source(m.get("source"))
	return c, m
}

// discover returns the clusters that an entry stands for. If they are unknown, that is one without a context.
func (r *reader) discover(ctx context.Context, entry member, m mapping, inKubeconfig sets.Set[string]) (members []member) {
	if !entry.Target && entry.Context+entry.foundIn != "" && r.options.BadKubeconfig != nil {
		r.stop(r.options.BadKubeconfig)
	}
	var found []Cluster
	var known bool
	switch {
	case entry.foundIn == "pattern":
		found = r.matching(m.get("pattern"))
	case entry.foundIn == "clusterAPI":
		found, entry.foundIn = r.clusterAPI(ctx, m.get("clusterAPI"), inKubeconfig)
	case entry.foundIn == "targets":
		found, known = r.matchingTargets(ctx, m.get("targets"), entry)
	case entry.Target && entry.Context != "":
		found, known = r.target(ctx, entry.Context, entry.Line)
	}
	if len(found) == 0 && (!known || entry.doubtful) {
		entry.doubtful = entry.doubtful || entry.Context == "" || entry.Target
		return []member{entry}
	}
	for _, one := range found {
		c := entry
		c.Context, c.Kubeconfig = one.Context, one.Kubeconfig
		if one.Labels != nil {
			c.Labels = maps.Clone(one.Labels)
			maps.Copy(c.Labels, entry.Labels)
		}
		members = append(members, c)
	}
	return members
}

// wildcards match a slash too, which the names of EKS contexts have.
var wildcards = strings.NewReplacer(`\*`, `.*`, `\?`, `.`)

func (r *reader) matching(f field) (found []Cluster) {
	pattern, ok := r.word(f)
	if !ok {
		return nil
	} else if len(pattern) > maxSelectorBytes {
		r.refuse(f.Node, "pattern is longer than %d bytes; shorten it with *", maxSelectorBytes)
		return nil
	}
	glob := regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
	contexts := r.options.Contexts
	if contexts == nil {
		contexts = slices.Concat(r.options.Known, r.options.Chosen)
	}
	for _, context := range slices.Sorted(slices.Values(contexts)) {
		if glob.MatchString(context) {
			found = append(found, Cluster{Context: context})
		}
	}
	if len(found) == 0 && !r.options.Partial {
		r.refuse(f.Node, `pattern %.253q matches no context of the kubeconfig; "kubectl config get-contexts" lists them`, pattern)
	}
	return found
}

// labels leaves values free, since a check may take a host and port from one.
func (r *reader) labels(f field) map[string]string {
	var labels map[string]string
	for at, value := range r.dictionary(f) {
		key := at.Value
		if len(validation.IsQualifiedName(key)) > 0 {
			r.refuse(at, `%.80q is not a label's key; write "key: value", with a key of up to 63 letters, digits, "-", "_" and ".", `+
				`after an optional "domain/"`, key)
			continue
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key], _ = r.text(field{"label " + key, value})
	}
	return labels
}
