package preview

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/deploy"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/manifest"
	"github.com/lockstep-fleet/lockstep/release"
)

// A change is one member on the branch and in the pull request. It knows nothing of a cluster, and so no real secret.
type change struct {
	namespace string
	// was is nil for a member that is new, and now for one that leaves. One that has an error has no objects.
	was, now      *rendering
	before, after objects
	// unsteady has the fields of the objects that differ from one rendering to the next. It has nil for one whose name does.
	unsteady map[manifest.Identity][]object.Change
	redactor *redact.Redactor
}

type objects map[manifest.Identity]manifest.Object

func newChange(m deploy.Member, was, now *rendering) *change {
	c := &change{namespace: m.Namespace, was: was, now: now}
	c.before, c.after = c.index(was), c.index(now)
	return c
}

func (c *change) identity(o manifest.Object) manifest.Identity {
	id := o.Identity()
	id.Namespace, id.Name = cmp.Or(id.Namespace, c.namespace), cmp.Or(id.Name, o.GenerateName)
	return id
}

func (c *change) index(r *rendering) objects {
	all := objects{}
	for i := 0; r != nil && i < len(r.Objects); i++ {
		id := c.identity(r.Objects[i])
		for all[id].JSON != nil {
			id.Name += "+"
		}
		all[id] = r.Objects[i]
	}
	return all
}

func content(o manifest.Object) object.Map {
	if o.JSON == nil {
		return nil
	}
	m := object.Decoded(o.JSON)
	object.FoldStringData(m)
	object.Delete(m, "metadata", "namespace")
	return m
}

// discount takes another rendering of the branch.
func (c *change) discount(again *rendering) {
	if again == nil || again.err != nil {
		return
	}
	c.unsteady = map[manifest.Identity][]object.Change{}
	other := c.index(again)
	for id, o := range c.before {
		if other[id].JSON == nil {
			c.unsteady[id] = nil
		} else if fields := object.Diff(content(o), content(other[id])); len(fields) > 0 {
			c.unsteady[id] = fields
		}
	}
}

func (c *change) steady(id manifest.Identity, fields []object.Change) []object.Change {
	return slices.DeleteFunc(fields, func(field object.Change) bool {
		return slices.ContainsFunc(c.unsteady[id], func(other object.Change) bool { return other.Path == field.Path })
	})
}

func (c *change) same(id manifest.Identity) bool {
	before, after := c.before[id], c.after[id]
	return before.JSON != nil && after.JSON != nil &&
		(bytes.Equal(before.JSON, after.JSON) || len(c.steady(id, object.Diff(content(before), content(after)))) == 0)
}

// standIns lists those among a rendering's secrets that start in some way.
func standIns(r *rendering, start string) []string {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(r.Sensitive)), func(s string) bool { return !strings.HasPrefix(s, start) })
}

// matters reports whether a member that stays is changed.
func (c *change) matters() bool {
	if c.was == nil || c.was.err != nil || c.was.InputDigest != c.now.InputDigest || len(c.before) != len(c.after) ||
		!slices.Equal(standIns(c.was, confine.Unknown), standIns(c.now, confine.Unknown)) {
		return true
	}
	for id := range c.before {
		fields, unsteady := c.unsteady[id]
		if renamed := unsteady && fields == nil; !renamed && !c.same(id) {
			return true
		}
	}
	return false
}

func (c *change) secrets() *redact.Redactor {
	if c.redactor == nil {
		c.redactor = redact.New(confine.StandIn)
		for _, r := range []*rendering{c.was, c.now} {
			if r != nil {
				r.AddSecretsTo(c.redactor)
			}
		}
	}
	return c.redactor
}

func isSecret(id manifest.Identity) bool {
	return id.Group == "" && strings.EqualFold(id.Kind, "Secret")
}

func (c *change) hasSecrets() bool {
	return c.now != nil && (len(standIns(c.now, confine.StandIn)) > 0 ||
		slices.ContainsFunc(c.now.Objects, func(o manifest.Object) bool { return isSecret(o.Identity()) }))
}

// untried reports an object that may hold a secret in the cluster. A dry run could refuse its stand-in, quote it, or confirm a guess.
func (c *change) untried(id manifest.Identity) bool {
	holds := func(o manifest.Object) bool {
		m := content(o)
		return m != nil && !object.Equal(m, c.secrets().Object(m))
	}
	_, unsteady := c.unsteady[id]
	return isSecret(id) || unsteady || c.was != nil && c.was.err != nil || holds(c.before[id]) || holds(c.after[id]) ||
		len(standIns(c.was, confine.Unknown))+len(standIns(c.now, confine.Unknown)) > 0
}

// input is nil for a member that leaves.
func (c *change) input() *deploy.Input {
	if c.now == nil {
		return nil
	}
	type treatment struct{ same, untried bool }
	treatments := map[manifest.Identity]treatment{}
	for id := range c.after {
		same := c.same(id)
		treatments[id] = treatment{same, same || c.untried(id)}
	}
	in := &deploy.Input{Rendered: c.now.Rendered, Blind: func(o manifest.Object) (same, untried bool) {
		t, known := treatments[c.identity(o)]
		return t.same, t.untried || !known
	}}
	// The plan is then never quiet, which would tell that the input is the recorded one.
	in.InputDigest = "proposed"
	return in
}

// show makes a member's plan say what the pull request does to each object. The cluster only adds whose it is, and what it thinks of that.
func (c *change) show(m deploy.MemberPlan) {
	var shown []deploy.ObjectChange
	for _, o := range m.Plan.Changes {
		id := c.find(o.Ref)
		before, after := c.before[id], c.after[id]
		known := c.was != nil && c.was.err == nil
		o.Diff = nil
		switch {
		case o.Action == release.ActionPrune && c.now != nil && known && before.JSON == nil:
			// The branch lacks it too, perhaps only in a preview.
			continue
		case o.Action == release.ActionPrune:
			o.Exists = o.Exists || isSecret(id)
		case c.same(id) && !m.Installs && o.Action != release.ActionConflict:
			o.Action = release.ActionUnchanged
		case before.JSON == nil && o.Exists:
			o.Unvalidated = "it is not compared with the one in the cluster"
			o.Action = atLeastUpdate(o.Action)
		default:
			if before.JSON != nil && !m.Installs && o.Action != release.ActionReference {
				o.Action, o.Exists = atLeastUpdate(o.Action), true
			} else if !o.Exists {
				before = manifest.Object{}
			}
			o.Diff = c.diff(id, before, after)
			if c.untried(id) {
				o.Unvalidated = "it may hold secret values, so the cluster was not asked"
			}
		}
		shown = append(shown, o)
	}
	m.Plan.Changes = shown
}

func atLeastUpdate(a release.Action) release.Action {
	if a == release.ActionCreate || a == release.ActionUnchanged {
		return release.ActionUpdate
	}
	return a
}

// find returns the identity of a planned object, which has no namespace if its kind has none, and may have a generated name.
func (c *change) find(ref release.OwnerRef) manifest.Identity {
	id := manifest.Identity{Group: ref.Group, Kind: ref.Kind, Namespace: cmp.Or(ref.Namespace, c.namespace), Name: ref.Name}
	if c.after[id].JSON != nil || c.before[id].JSON != nil {
		return id
	}
	for _, side := range []objects{c.after, c.before} {
		for other, o := range side {
			named := o.Name == ref.Name || o.Name == "" && strings.HasPrefix(ref.Name, o.GenerateName)
			if named && other.Group == id.Group && other.Kind == id.Kind && other.Hook == "" &&
				(ref.Namespace == "" || other.Namespace == id.Namespace) {
				return other
			}
		}
	}
	return id
}

func (c *change) diff(id manifest.Identity, before, after manifest.Object) []object.Change {
	fields := object.Diff(c.secrets().Objects(content(before), content(after)))
	for i, f := range fields {
		from, _ := f.Old.(string)
		to, _ := f.New.(string)
		if redact.IsMask(from) || redact.IsMask(to) {
			fields[i].Old, fields[i].New, fields[i].Masked = nil, nil, true
		}
	}
	if before.JSON != nil {
		return c.steady(id, fields)
	}
	return slices.DeleteFunc(fields, func(f object.Change) bool {
		return slices.Contains([]string{"apiVersion", "kind", "metadata.name"}, f.Path)
	})
}
