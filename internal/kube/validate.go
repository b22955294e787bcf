package kube

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/kube/client"
	"github.com/lockstep-fleet/lockstep/internal/kube/object"
	"github.com/lockstep-fleet/lockstep/release"
)

// standInNamespace hosts the dry run of an object whose own is yet to be made.
const standInNamespace = "default"

// upToDate reports, without a request, that applying would change nothing.
func (it *item) upToDate() bool {
	l := it.live.Load()
	return l != nil && it.known() && it.holding.ContentHash == it.hash && it.holding.Receipt == l.receipt()
}

// validate asks the server, by dry runs, what each apply would change or why it
// would be refused.
func (s *survey) validate(ctx context.Context) error {
	var todo []*item
	for _, it := range s.wanted {
		l := it.live.Load()
		it.content, it.irreversible = release.ContentDiffers, irreversibleCreate(it, l)
		switch {
		case it.unread != nil:
		case it.expired():
			it.irreversible = ""
		case l != nil && l.terminating:
			s.fault(it.fault("it is being deleted; wait until it is gone"))
		case it.upToDate():
			it.content = release.ContentMatches
		case l != nil && !it.ref.Shared() && !s.ours(it, l) && !s.Adopt:
			// The plan reports the conflict.
		case it.served == nil || *it.served != it.resource:
			it.unvalidated = "its CRD arrives with it"
		default:
			todo = append(todo, it)
		}
	}
	// CRDs go first: whether one changes decides what a refusal of its kind means.
	var definitions, rest []*item
	for _, it := range todo {
		if kindOf(it.ref) == kindCRD {
			definitions = append(definitions, it)
		} else {
			rest = append(rest, it)
		}
	}
	scaled := s.autoscalerTargets(ctx)
	check := func(ctx context.Context, it *item) error {
		it.autoscaled = scaled(it)
		err := s.dryRun(ctx, it)
		if ofCluster(ctx, err) {
			return err
		} else if err != nil {
			s.judge(it, it.scrub(err))
		}
		return nil
	}
	if err := forEach(ctx, s.Concurrency, definitions, check); err != nil {
		return err
	}
	return forEach(ctx, s.Concurrency, rest, check)
}

func (s *survey) dryRun(ctx context.Context, it *item) error {
	c := s.client.WithWarnings(func(text string) { s.warn("%s: %s", it.ref, it.scrubText(text)) })
	write := client.Write{Manager: managerFor(it.ref, s.owner), DryRun: true}
	l := it.live.Load()
	if l == nil {
		write.MetadataOnly = true
		return s.dryRunCreate(ctx, c, it, write)
	}

	adopting := !it.ref.Shared() && !s.ours(it, l)
	if adopting {
		it.predecessors = object.Predecessors(l.object(), it.wanted(), write.Manager)
	}
	// The object's own token keeps the stamp from counting as a change.
	body := it.body(l, s.owner, cmp.Or(l.token, "0"))
	result, err := decodeReply(c.Apply(ctx, it.target(), object.Encode(body), write))
	if adopting && (err == nil || client.Code(err) == http.StatusUnprocessableEntity) {
		result, err = s.dryRunTakeOver(ctx, c, it, body, result)
	}
	if err != nil {
		return err
	}
	if !adopting && object.Fingerprint(result, write.Manager) == l.fingerprint {
		it.content = release.ContentMatches
		return nil
	}
	if object.Get[string](result, "metadata", "resourceVersion") != l.version {
		// What others wrote since the read does not belong in our diff.
		if newer, err := s.fetch(ctx, c, it, it.resource); err == nil && newer != nil {
			l = newer
		}
	}
	before := l.object()
	it.irreversible = irreversibleUpdate(it.ref, before, result)
	it.additions = object.Additions(unstamp(result), write.Manager)
	it.diff = object.Diff(unstamp(before), result)
	if it.ref.Shared() && len(it.diff) == 0 && !it.recorded {
		// Another's object that is as we want it need not gain us as an owner.
		it.content = release.ContentMatches
	}
	return nil
}

// dryRunTakeOver shows an apply that also removes the predecessors' other
// fields. An apply cannot be told to pretend that it owns them, so they are
// removed here, and a patch shows what the server makes of the rest. applied is
// nil if the plain apply was invalid, as it is with an old and a new port that
// are both unnamed.
func (s *survey) dryRunTakeOver(ctx context.Context, c *client.Client, it *item, body, applied object.Map) (object.Map, error) {
	before := it.live.Load().object()
	var after object.Map
	if applied != nil {
		after = object.WithoutManagers(applied, it.predecessors)
	} else {
		after = object.Overlay(object.WithoutManagers(before, append([]string{fieldManager}, it.predecessors...)), body)
	}
	if applied != nil && object.Equal(object.Content(after), object.Content(applied)) {
		return applied, nil
	}
	patch := object.MergePatch(object.Content(before), object.Content(after))
	return decodeReply(c.Patch(ctx, it.target(), object.Encode(patch), client.Write{Manager: fieldManager, DryRun: true}))
}

func decodeReply(reply []byte, err error) (object.Map, error) {
	if err != nil {
		return nil, err
	}
	return object.Decode(reply)
}

func (s *survey) dryRunCreate(ctx context.Context, c *client.Client, it *item, write client.Write) error {
	body := (*live)(nil).precondition(it.body(nil, s.owner, "0"))
	missing, known := s.missingNamespaces.Load(it.ref.Namespace)
	if !known {
		_, err := c.Apply(ctx, it.target(), object.Encode(body), write)
		if resource, name := client.Missing(err); resource != "namespaces" || name != it.ref.Namespace || !s.willExist(name) {
			if client.IsConflict(err) {
				// It appeared after the read; the write will deal with that.
				return nil
			}
			return err
		}
		missing = "its namespace arrives with it"
		s.missingNamespaces.Store(it.ref.Namespace, missing)
	}
	// Elsewhere, only what is wrong with the object itself counts: the rights,
	// quotas and policies of that namespace are not ours.
	object.Set(body, standInNamespace, "metadata", "namespace")
	_, err := s.client.Apply(ctx, it.resource.At(standInNamespace, it.ref.Name), object.Encode(body), write)
	invalid := client.Code(err) == http.StatusUnprocessableEntity && !isPolicyDenial(err)
	if err == nil || invalid || client.IsSchemaMismatch(err) || ofCluster(ctx, err) {
		return err
	}
	it.unvalidated = missing.(string)
	return nil
}

func (s *survey) willExist(namespace string) bool {
	it := s.items[namespaceRef(namespace)]
	return it != nil && it.source != nil || s.CreateNamespace && namespace == s.owner.Namespace
}

func isPolicyDenial(err error) bool {
	return strings.Contains(err.Error(), "admission webhook") || strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
}

var (
	absenceWords = regexp.MustCompile(`not found|was found|does not exist`)
	clashWords   = regexp.MustCompile(`already|exceeded quota`)
)

// judge decides whether a refused dry run is a fault, or one that the release's
// other objects may cure by the time of the write.
func (s *survey) judge(it *item, err error) {
	message := err.Error()
	definition := s.items[definitionRef(it.resource)]
	switch {
	case it.ref.Shared() && it.live.Load() != nil && client.IsRefusal(err) && !client.IsSchemaMismatch(err):
		it.content = release.ContentMatches
		s.warn("%s is shared, and is left as it is: %s", it.ref, message)
	case definition != nil && definition.source != nil && definition.content != release.ContentMatches && !client.IsForbidden(err):
		it.unvalidated = "its CRD changes with it"
	case client.IsWebhookDown(err) && s.hasWebhook():
		it.unvalidated = "a webhook does not answer yet"
	case client.IsRefusal(err) && absenceWords.MatchString(message) && s.wants(func(other *item) bool {
		return other != it && other.live.Load() == nil && other.ref.Kind != kindNamespace &&
			(strings.Contains(message, `"`+other.ref.Name+`" not found`) || strings.Contains(message, "name "+other.ref.Name+" was found"))
	}):
		it.unvalidated = "it needs an object that arrives with it"
	case client.IsRefusal(err) && s.PruneFirst && clashWords.MatchString(message):
		it.unvalidated = "it clashes with an object that may be pruned first"
	default:
		s.fault(it.fault(explain(err)))
	}
}

// validatePrunes finds the deletes that the server would refuse.
func (s *survey) validatePrunes(ctx context.Context, plan *release.Plan) error {
	return forEach(ctx, s.Concurrency, plan.With(release.ActionPrune), func(ctx context.Context, change release.PlannedChange) error {
		if !change.Exists || !change.Writes() {
			return nil
		}
		it := s.items[change.Ref]
		_, err := s.client.Delete(ctx, it.target(), client.Preconditions{}, true)
		// A webhook may refuse only until other objects have gone.
		if client.IsForbidden(err) && !isPolicyDenial(err) {
			s.fault(it.fault("it cannot be pruned: " + it.scrub(err).Error()))
		} else if ofCluster(ctx, err) {
			return err
		} else if err != nil {
			it.unvalidated = it.scrub(err).Error()
		}
		return nil
	})
}
