package planner

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/managed"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/release"
)

// standInNamespace hosts the dry run of an object whose own is yet to be made.
const standInNamespace = "default"

// dryRun fills in the item's findings, or returns the server's refusal.
func (p *Planner) dryRun(ctx context.Context, it *managed.Item) error {
	c := p.Client.WithWarnings(func(text string) { p.warn("%s: %s", it.Ref, it.ScrubText(text)) })
	write := client.Write{Manager: it.Manager(p.owner), DryRun: true}
	l := it.Live.Load()
	if l == nil {
		// These may be large, and the server stores them as they are.
		write.MetadataOnly = it.Ref.Kind == "ConfigMap" || it.Ref.Kind == "Secret" || kinds.Of(it.Ref) == kinds.CRD
		return p.dryRunCreate(ctx, c, it, write)
	}

	adopting := !it.Shared && !p.ours(it, l)
	p.keepNewerDefinition(ctx, it, l, adopting)
	if adopting || it.Shared && p.TakingOver {
		it.Predecessors = slices.DeleteFunc(p.predecessors(it, l.Object()), func(manager string) bool {
			return slices.Contains(it.IgnoredManagers(), manager)
		})
		adopting = adopting || len(it.Predecessors) > 0
	}
	// The object's own token keeps the stamp from counting as a change.
	body := it.Body(l, p.owner, cmp.Or(l.Token, "0"))
	result, err := object.FromReply(it.Write(ctx, c, l, body, write))
	if err == nil && (adopting || object.Patched(l.Object(), write.Manager)) {
		result, err = p.dryRunTakeOver(ctx, c, it, body, result)
	}
	if it.MayBeReplacedFor(err, p.Input.Operation == release.OperationRollback) {
		return p.dryRunReplace(ctx, it)
	} else if err != nil {
		return err
	}
	unheld := p.checkDryRun(ctx, it, l, body, result)
	if !adopting && object.Fingerprint(result, write.Manager) == l.Fingerprint {
		it.Content = release.ContentMatches
		return unheld
	}
	if object.Get[string](result, "metadata", "resourceVersion") != l.Version {
		// What others wrote since the read does not belong in our diff.
		if newer, err := it.Fetch(ctx, c, it.Resource, p.owner); err == nil && newer != nil {
			l = newer
		}
	}
	before := l.Object()
	p.assessLoss(ctx, it, before, result)
	marks.Unstamp(result)
	if p.findAdditions {
		it.Additions = object.Additions(result, write.Manager)
	}
	it.Diff = object.Diff(marks.Unstamp(before), result)
	// Another's object that is as we want it need not gain us as an owner, and
	// neither need an ignored field. A CRD does, since its owners show who relies on it.
	if len(it.Diff) == 0 && !adopting && (it.Shared && !it.Recorded && kinds.Of(it.Ref) != kinds.CRD || len(it.LeftAlone(l)) > 0) {
		it.Content = release.ContentMatches
	}
	return unheld
}

// dryRunTakeOver shows an apply that also removes the predecessors' other
// fields. An apply cannot be told to pretend that it owns them, so they are
// removed here, and a patch shows what the server makes of the rest. Fields that
// an earlier write of ours has patched in are taken over likewise.
func (p *Planner) dryRunTakeOver(ctx context.Context, c *client.Client, it *managed.Item, body, applied object.Map) (object.Map, error) {
	before := it.Live.Load().Object()
	after := object.WithoutManagers(applied, it.Predecessors)
	if manager := it.Manager(p.owner); object.Patched(applied, manager) {
		after = object.Merge(after, body, []string{manager})
	}
	if object.Equal(object.Content(after), object.Content(applied)) {
		return applied, nil
	}
	patch := object.MergePatch(object.Content(before), object.Content(after))
	return object.FromReply(c.Patch(ctx, it.Target(), object.Encode(patch), client.Write{Manager: it.Manager(p.owner), DryRun: true}))
}

// checkDryRun is [Planner.checkLanded] for a plan.
func (p *Planner) checkDryRun(ctx context.Context, it *managed.Item, before *managed.Live, sent, reply object.Map) error {
	rewritten, err := p.CheckLanded(ctx, it, before, sent, reply)
	if it.Warned = len(rewritten) > 0; it.Warned {
		p.warn("%s", RewrittenWarning(it, rewritten))
	}
	return err
}

func (p *Planner) dryRunCreate(ctx context.Context, c *client.Client, it *managed.Item, write client.Write) error {
	body := it.Body(nil, p.owner, "0")
	if _, missing := p.missingNamespaces.Load(it.Ref.Namespace); !missing {
		reply, err := object.FromReply(it.Write(ctx, c, nil, body, write))
		if err == nil && !write.MetadataOnly {
			return p.checkDryRun(ctx, it, nil, body, reply)
		}
		if resource, name := client.Missing(err); resource != "namespaces" || name != it.Ref.Namespace || !p.willExist(name) {
			if client.IsConflict(err) {
				// It appeared after the read; the write will deal with that.
				return nil
			}
			return err
		}
		p.missingNamespaces.Store(it.Ref.Namespace, true)
	}
	// Elsewhere, only what is wrong with the object itself counts: the rights,
	// quotas and policies of that namespace are not ours.
	object.Set(body, standInNamespace, "metadata", "namespace")
	_, err := it.Write(ctx, p.Client, nil, body, write)
	invalid := client.Code(err) == http.StatusUnprocessableEntity && !client.IsPolicyDenial(err)
	if err == nil || invalid || client.IsSchemaMismatch(err) || client.IsClusterWide(ctx, err) {
		return err
	}
	it.Unvalidated = "its namespace arrives with it"
	return nil
}

func (p *Planner) willExist(namespace string) bool {
	return p.makesNamespace(namespace) || slices.ContainsFunc(p.Ahead, func(ahead *Planner) bool { return ahead.makesNamespace(namespace) })
}

// dryRunReplace has the server judge the new object under another name, so that
// the old one is never deleted for one that would be refused.
func (p *Planner) dryRunReplace(ctx context.Context, it *managed.Item) error {
	l := it.Live.Load()
	// A StorageClass holds no data: its volumes stay as they were made.
	if reason := it.Ref.KeepReason(l.Reclaim, p.owner); reason != "" && (kinds.Of(it.Ref) != kinds.StorageClass || l.Reclaim != "") {
		return fmt.Errorf("it would have to be replaced, and is kept because %s; leave the field as it was or, to lose what it holds, "+
			"first annotate the live object with %s=delete", reason, marks.AnnotationReclaim)
	}
	if err := p.checkReplaceable(ctx, it, l); err != nil {
		return err
	}
	body, name := it.Body(nil, p.owner, "0"), standInName(it.Ref.Name)
	object.Set(body, name, "metadata", "name")
	result, err := object.FromReply(it.Write(ctx, p.Client, nil, body, client.Write{Manager: marks.FieldManager, DryRun: true}))
	if client.IsRefusal(err) && clashWords.MatchString(err.Error()) || kinds.Of(it.Ref) == kinds.CRD {
		it.Unvalidated, result, err = "it clashes with the object that it replaces", body, nil
	}
	if err != nil {
		return fmt.Errorf("its replacement is refused: %w", err)
	}
	object.Set(result, it.Ref.Name, "metadata", "name")
	it.Content = release.ContentNeedsReplacing
	it.Irreversible = "it is deleted and created anew, and so it is again by a revert; its UID changes"
	// A Job's generated labels hold its UID and the stand-in's name.
	it.Diff = slices.DeleteFunc(object.Diff(marks.Unstamp(l.Object()), marks.Unstamp(result)), func(c object.Change) bool {
		return strings.Contains(c.Path, "controller-uid") || c.New == name
	})
	return nil
}

// unheldError says that the server took a write, and left part of it out.
type unheldError struct{ fields []string }

func (e *unheldError) Error() string {
	return fmt.Sprintf("the server does not store %s as the source has it, perhaps for a feature gate or a mutating webhook; "+
		"correct the source, or list the field in %s", managed.Abridged(e.fields), marks.AnnotationIgnore)
}

// CheckLanded compares the server's reply with what was sent over the object before. A
// field that is lost, or whose change has no effect, is an error. One that admission has
// given another value, such as an image's registry, is returned.
func (p *Planner) CheckLanded(
	ctx context.Context, it *managed.Item, before *managed.Live, sent, reply object.Map,
) (rewritten []string, _ error) {
	var lost []string
	for _, c := range object.Unheld(sent, reply) {
		switch {
		case it.Ignores(c), meaningless(it, sent, c):
		case c.Op == object.Removed, p.changeIgnored(ctx, it, before, c):
			lost = append(lost, c.Path)
		default:
			rewritten = append(rewritten, c.Path)
		}
	}
	if len(lost) > 0 {
		return nil, &unheldError{lost}
	}
	return rewritten, nil
}

// meaningless reports a field that the server drops because another makes it say nothing.
func meaningless(it *managed.Item, sent object.Map, c object.Change) bool {
	if kinds.Of(it.Ref) != "Service" || c.Op != object.Removed {
		return false
	}
	return strings.HasPrefix(c.Path, "spec.sessionAffinityConfig") || object.Get[string](sent, "spec", "type") == "ExternalName"
}

// changeIgnored reports a field that the source changes, and the server keeps as it was.
func (p *Planner) changeIgnored(ctx context.Context, it *managed.Item, before *managed.Live, c object.Change) bool {
	if before == nil || !it.Known() || it.Holding.ContentHash == it.Hash {
		return false
	}
	kept := func(earlier object.Change) bool { return earlier.Path == c.Path && object.Equal(earlier.New, c.New) }
	if !slices.ContainsFunc(object.Unheld(it.Wanted(), before.Object()), kept) {
		return false
	}
	earlier := p.earlierSource(ctx, it)
	return earlier != nil && slices.ContainsFunc(object.Unheld(it.Wanted(), earlier), func(d object.Change) bool {
		return d.Path == c.Path && d.Op == object.Changed
	})
}

// earlierSource is the object in the revision that is in place, or nil. Admission rewrites
// the same fields of many objects, so the record is read once.
func (p *Planner) earlierSource(ctx context.Context, it *managed.Item) object.Map {
	p.earlier.read.Do(func() {
		p.earlier.objects = map[[3]string][]byte{}
		in, _ := p.Record.Input(ctx, p.Record.InPlace())
		for _, o := range in.Objects {
			p.earlier.objects[[3]string{o.Kind, o.Namespace, o.Name}] = o.JSON
		}
	})
	return object.Decoded(p.earlier.objects[[3]string{it.Source.Kind, it.Source.Namespace, it.Source.Name}])
}

func RewrittenWarning(it *managed.Item, fields []string) string {
	return fmt.Sprintf("%s: the server gives %s another value than the source's", it.Ref, managed.Abridged(fields))
}
