package argocd

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer"
	"github.com/lockstep-fleet/lockstep/internal/releases/importer/argocd/appset"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/release"
)

// assemble gives the trees' parts their clusters, names and needs, and adds them to the platform.
func (r *reader) assemble(trees []*tree) {
	var parts []*part
	var sets []*node
	listed := map[string]bool{}
	for _, t := range trees {
		for n := range t.all() {
			for _, p := range n.parts {
				p.member = &importer.Member{Cluster: t.clusterOf(n.app), Options: p.options, From: n.from}
				p.member.Namespace = n.destinationNamespace()
				if !listed[p.member.Cluster] {
					listed[p.member.Cluster] = true
					r.platform.Clusters = append(r.platform.Clusters, importer.Cluster{Name: p.member.Cluster})
				}
			}
			parts = append(parts, n.parts...)
			if n.set != nil && len(n.set.Steps()) > 0 {
				sets = append(sets, n)
			}
		}
	}
	nameReleases(parts)
	shareNamespaceMetadata(parts)
	r.planWaves(sets)
	secrets := r.secrets()
	for _, t := range trees {
		t.root.order(nil)
	}
	for _, p := range parts {
		if text, _ := json.Marshal(p.options); secrets.Replace(string(text)) != string(text) {
			p.refuse("it has a value that SOPS encrypts, which does not belong in a stack file; move that to an encrypted values file")
		}
		r.platform.Members = append(r.platform.Members, *p.member)
	}
	for _, t := range trees {
		for _, n := range slices.AppendSeq([]*node{t.root}, t.all()) {
			r.platform.Refused = append(r.platform.Refused, n.notes.Refused...)
			r.platform.Left = append(r.platform.Left, n.notes.Left...)
		}
	}
}

// secrets removes the decrypted values from JSON. One that is shorter than a password would be found everywhere.
func (r *reader) secrets() *strings.Replacer {
	var pairs []string
	for _, secret := range r.decrypted {
		_, value := redact.Split(secret)
		if text, _ := json.Marshal(value); len(value) >= 6 {
			pairs = append(pairs, string(text[1:len(text)-1]), "")
		} else if value != "" {
			pairs = append(pairs, ":"+string(text), "", "="+string(text[1:]), "")
		}
	}
	return strings.NewReplacer(pairs...)
}

// destination returns the cluster that an Application names, as far as it is known.
func (t *tree) destination(app *application) appset.Cluster {
	d := app.Destination
	if c, known := t.clusters[d.Name]; known && d.Server == "" {
		return c
	} else if d.Server == "" && d.Name == appset.LocalName {
		d.Server = appset.LocalServer
	}
	c := appset.Cluster{Name: d.Name, Server: serverID(d.Server)}
	var named bool
	for _, other := range t.clusters {
		if c.Server != "" && serverID(other.Server) == c.Server && (!named || other.Name < c.Name) {
			c.Name, named = other.Name, true
		}
	}
	return c
}

var localServer = regexp.MustCompile(`^https://kubernetes\.default(\.svc(\.cluster\.local\.?)?)?(:443)?$`)

func serverID(server string) string {
	return localServer.ReplaceAllString(strings.TrimRight(server, "/"), appset.LocalServer)
}

func (t *tree) isLocal(app *application) bool {
	return serverID(t.destination(app).Server) == appset.LocalServer
}

func (t *tree) clusterOf(app *application) string {
	c := t.destination(app)
	if t.isLocal(app) {
		return validName(cmp.Or(t.environment, c.Name, appset.LocalName))
	}
	if u, err := url.Parse(c.Server); err == nil && c.Name == "" {
		c.Name = u.Host + u.Path
	}
	// A name stays as it is if it can, since a context is likely to have it too.
	if labelValue.MatchString(c.Name) {
		return c.Name
	}
	return validName(cmp.Or(c.Name, c.Server))
}

var (
	labelValue  = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	punctuation = regexp.MustCompile(`[.-]*\.[.-]+|-+\.[.-]*`)
)

// validName returns one that fits a release and a label. One that is too long keeps a digest of the whole.
func validName(text string) string {
	const longest = 63
	name := cmp.Or(punctuation.ReplaceAllString(appset.Normalize(text), "-"), "app")
	if len(name) > longest {
		return fmt.Sprintf("%s-%.3x", strings.TrimRight(name[:longest-7], ".-"), sha256.Sum256([]byte(text)))
	}
	return name
}

// freeName takes the first of some names that is not taken, or else numbers the last.
func freeName(taken map[string]bool, names ...string) string {
	for i := 0; ; i++ {
		name := validName(names[min(i, len(names)-1)])
		if i >= len(names) {
			name = validName(fmt.Sprint(name, "-", i-len(names)+2))
		}
		if !taken[name] {
			taken[name] = true
			return name
		}
	}
}

func (p *part) place() [2]string { return [2]string{p.member.Cluster, p.member.Namespace} }

// shareNamespaceMetadata gives it to all the releases in a namespace, since any may be the one to create that.
func shareNamespaceMetadata(parts []*part) {
	wanted := map[[2]string]map[string]any{}
	for _, p := range parts {
		// Argo CD ignores it for a namespace that it may not create.
		if policy := p.app.SyncPolicy; slices.Contains(policy.SyncOptions, "CreateNamespace=true") {
			wanted[p.place()] = appset.Patch(wanted[p.place()], asMap(policy.ManagedNamespaceMetadata))
		}
	}
	for _, p := range parts {
		if metadata := wanted[p.place()]; len(metadata) > 0 {
			p.options["namespaceMetadata"] = metadata
		}
	}
}

// nameReleases lets the charts choose first, since the name is in their objects.
func nameReleases(parts []*part) {
	rank := func(p *part) int {
		switch {
		case p.chartRelease == p.Metadata.Name:
			return 0
		case p.chartRelease != "":
			return 1
		}
		return 2
	}
	taken := map[[2]string]map[string]bool{}
	// first has who was first to want each name, by the release that it stands for. A stack joins those of all clusters.
	first := map[release.OwnedBy]*part{}
	for _, p := range slices.SortedStableFunc(slices.Values(parts), func(a, b *part) int { return rank(a) - rank(b) }) {
		place, app := p.place(), p.Metadata.Name
		if taken[place] == nil {
			taken[place] = map[string]bool{}
		}
		wanted, detail := p.wantedName(), path.Base(cmp.Or(p.source.Name, p.source.Chart, p.dir))
		if detail == app || detail == "." {
			detail = "manifests"
		}
		fitted := release.OwnedBy{Namespace: p.member.Namespace, Release: validName(wanted)}
		first[fitted] = cmp.Or(first[fitted], p)
		if other := first[fitted]; other.wantedName() != wanted {
			p.refuse("the name %.80q, and %.80q at %s, would both be the release %s; rename one of them",
				wanted, other.wantedName(), textfile.Place(other.from.File, other.from.Line), fitted)
		}
		p.member.Release = freeName(taken[place], wanted, app, app+"-"+detail)
		if p.member.Release == wanted {
			continue
		}
		if p.chartRelease != "" {
			p.options["releaseName"] = p.chartRelease
		}
		why := "is taken in the namespace"
		if fitted.Release != wanted {
			why = "does not fit a release"
		}
		p.leave("the name %.80q %s, so the release is %s; the objects are the same", wanted, why, p.member.Release)
	}
}

func (p *part) wantedName() string { return cmp.Or(p.chartRelease, p.Metadata.Name) }

// A front has the releases that come last so far, by cluster.
type front map[string][]release.OwnedBy

// order makes each release below n need those of the step before its own, and returns those of the last.
func (n *node) order(before front) front {
	type step struct {
		parts    []*part
		children []*node
	}
	steps := map[int]step{}
	for _, p := range n.parts {
		s := steps[p.step()]
		s.parts = append(s.parts, p)
		steps[p.step()] = s
	}
	for _, child := range n.children {
		if child.dropped {
			continue
		}
		at := 2 * child.syncWave()
		if n.set != nil {
			at = n.set.StepOf(child.Metadata.Labels)
		}
		s := steps[at]
		s.children = append(s.children, child)
		steps[at] = s
	}
	last := front{}
	for _, at := range slices.Sorted(maps.Keys(steps)) {
		these := front{}
		for _, p := range steps[at].parts {
			p.member.Needs = before[p.member.Cluster]
			these[p.member.Cluster] = append(these[p.member.Cluster], p.member.OwnedBy)
		}
		for _, child := range steps[at].children {
			for cluster, releases := range child.order(before) {
				these[cluster] = append(these[cluster], releases...)
			}
		}
		next := front{}
		maps.Copy(next, before)
		maps.Copy(next, these)
		maps.Copy(last, these)
		before = next
	}
	return last
}

// step places a part among the sync waves of its Application's children, which have the even steps. Kubernetes' own kinds,
// such as namespaces, go before the children of their wave. Custom resources go after, since a child may bring their CRDs.
func (p *part) step() int {
	if len(p.own) == 0 {
		return -1
	}
	wave := slices.MaxFunc(p.own, func(a, b *object) int { return a.syncWave() - b.syncWave() }).syncWave()
	if slices.ContainsFunc(p.own, func(o *object) bool {
		group := path.Dir(o.APIVersion)
		return group != "." && strings.Contains(group, ".") && (!strings.HasSuffix(group, ".k8s.io") || strings.HasPrefix(group, "gateway."))
	}) {
		return 2*wave + 1
	}
	return 2*wave - 1
}
