package hub

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
	"github.com/lockstep-fleet/lockstep/internal/hub/catalog"
	"github.com/lockstep-fleet/lockstep/internal/hub/store"
	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases"
	"github.com/lockstep-fleet/lockstep/internal/releases/queue"
)

const (
	maxTargets = 10_000
	maxName    = 253
	maxSubject = 400
	maxDetail  = 1000
	// auditedTargets is how many an entry names.
	auditedTargets = 10
)

var (
	idPattern = regexp.MustCompile(`^[A-Za-z0-9-]{16,64}$`)

	sessionsTable  = &catalog.Table{Name: "release_sessions", Key: 1, Columns: []string{"id", "tenant", "state"}}
	mailboxesTable = &catalog.Table{Name: "release_mailboxes", Key: 1, Columns: []string{"id", "tenant", "worker_id", "token"}}
)

// session is an intent with only the targets that were granted, in order.
type session struct{ releases.Intent }

func (s *session) has(target string) bool {
	_, found := slices.BinarySearch(s.Targets, target)
	return found
}

// InSession is a request of a coordinator.
type InSession struct {
	catalog.Scope
	ID string `path:"id" maxLength:"64"`
}

// sessionMailbox binds a session to its caller, as nobody else can name it.
func sessionMailbox(caller *api.Identity, id string) string {
	return key("session", caller.Tenant, caller.Name, caller.Person, id)
}

func (in *InSession) mailbox(caller *api.Identity) (string, error) {
	if !slices.ContainsFunc(readers, caller.CanSomewhere) {
		return "", api.Errorf(http.StatusForbidden, "%s does not have the right %s on any target", caller.Name, api.ReleaseRead)
	}
	return sessionMailbox(caller, in.ID), nil
}

var errEnded = api.Errorf(http.StatusGone, "the hub has ended this operation's session, having not heard from it for a while")

func loadSession(r *catalog.Reader, mailbox string) (*session, error) {
	return catalog.One[session](r, errEnded, `SELECT state FROM release_sessions WHERE id = $1`, mailbox)
}

// session refuses one whose verb gives less than an access.
func (in *InSession) session(r *catalog.Reader, caller *api.Identity, least releases.Access) (_ *session, mailbox string, err error) {
	if mailbox, err = in.mailbox(caller); err != nil {
		return nil, "", err
	}
	found, err := loadSession(r, mailbox)
	if err == nil && found.Verb.Access() < least {
		err = api.Errorf(http.StatusForbidden, "a session that was begun to %s may not do that", found.Verb)
	}
	return found, mailbox, err
}

func checkBeginning(b *queue.Beginning) error {
	switch {
	case !idPattern.MatchString(b.ID):
		return api.Invalid("id", "must be from 16 to 64 letters, digits and '-'")
	case b.Intent.Verb.Access() == 0:
		return api.Invalid("intent.verb", "is %.40q, which this hub does not know; upgrade it", b.Intent.Verb)
	case len(b.Intent.Targets) > maxTargets:
		return api.Invalid("intent.targets", "may be at most %d", maxTargets)
	}
	for _, name := range b.Intent.Targets {
		if err := catalog.CheckLine("a target's name", name, maxName); err != nil {
			return err
		}
	}
	return catalog.CheckLine("intent.subject", b.Intent.Subject, maxSubject)
}

func (s *Service) begin(ctx context.Context, caller *api.Identity, in *catalog.Sent[queue.Beginning]) (out queue.Begun, _ error) {
	if err := checkBeginning(&in.Body); err != nil {
		return out, err
	}
	view, intent := s.catalog.View(ctx, caller.Tenant), in.Body.Intent
	targets, err := reach(view, caller, intent.Verb.Access(), intent.Targets)
	if err != nil {
		return out, err
	}
	granted := &session{releases.Intent{Verb: intent.Verb, Subject: intent.Subject, Detail: brief(intent.Detail)}}
	out.Caller, out.Targets = callerOf(caller), map[string]*queue.Standing{}
	for name, t := range targets {
		out.Targets[name] = &t.Standing
		if t.Refusal == "" {
			granted.Targets = append(granted.Targets, name)
		}
	}
	if len(granted.Targets) == 0 {
		return out, nil
	} else if !s.catalog.Keys.Any() {
		return out, api.Errorf(http.StatusPreconditionFailed,
			"the hub has no key, and needs one to encrypt what releases send to workers; see --key-file in docs/hub.md")
	}
	slices.Sort(granted.Targets)
	out.Caller.MayApprove = !slices.ContainsFunc(granted.Targets, func(name string) bool { return !caller.Can(api.ReleaseApprove, name) })
	out.TTLMillis = s.options.SessionTTL.Milliseconds()
	if err := addOrders(view, granted, out.Targets); err != nil {
		return out, err
	}
	return out, s.catalog.Update(ctx, caller.Tenant, func(tx *catalog.Tx) error {
		return s.keep(tx, caller, sessionMailbox(caller, in.Body.ID), granted)
	})
}

func brief(detail string) string {
	if len(detail) > maxDetail {
		detail = detail[:maxDetail] + "…"
	}
	return catalog.Brief(detail)
}

func (s *Service) keep(tx *catalog.Tx, caller *api.Identity, mailbox string, granted *session) error {
	// A request that is repeated is audited once, and changes nothing.
	if _, err := loadSession(&tx.Reader, mailbox); !catalog.Refusal(err) {
		return err
	}
	count, err := number(&tx.Reader, `SELECT count(*) FROM release_sessions WHERE tenant = $1`, tx.Tenant)
	if err != nil {
		return err
	} else if count >= int64(s.options.MaxSessions) {
		return catalog.Conflict("tenant %s has %d operations on releases under way, which is the limit; try again when some have ended",
			tx.Tenant, count)
	}
	tx.Put(sessionsTable, mailbox, tx.Tenant, catalog.Encode(granted))
	tx.Put(mailboxesTable, mailbox, tx.Tenant, "", 0)
	if granted.Verb == releases.VerbRead || granted.Verb == releases.VerbFollow {
		return nil
	}
	detail := strings.TrimPrefix(granted.Detail+"; on "+prose.Names(granted.Targets, auditedTargets), "; ")
	return tx.Record(caller.Name, "release."+string(granted.Verb), cmp.Or(granted.Subject, "clusters"), detail)
}

// renew takes no turn among the tenant's transactions, of which one may be slow.
func (s *Service) renew(ctx context.Context, caller *api.Identity, in *InSession) (out none, _ error) {
	mailbox, err := in.mailbox(caller)
	if err != nil {
		return out, err
	}
	count, err := store.Affected(s.catalog.DB.Write.ExecContext(context.WithoutCancel(ctx),
		`UPDATE release_mailboxes SET beats = beats + 1 WHERE id = $1`, mailbox))
	if err == nil && count == 0 {
		err = errEnded
	}
	return out, err
}

func (s *Service) end(ctx context.Context, caller *api.Identity, in *InSession) (out none, _ error) {
	mailbox, err := in.mailbox(caller)
	if err != nil {
		return out, err
	}
	return out, s.update(ctx, caller.Tenant, func(tx *catalog.Tx) error { return s.endSession(tx, mailbox, "") })
}

// update is for a transaction that rings. It outlives its request, which could otherwise end between the commit and the bell.
func (s *Service) update(ctx context.Context, tenant string, do func(*catalog.Tx) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	return s.catalog.Update(ctx, tenant, do)
}

type targetQuery struct {
	InSession
	Target string `query:"target" maxLength:"253"`
}

func (s *Service) standing(ctx context.Context, caller *api.Identity, in *targetQuery) (*queue.Standing, error) {
	view := s.catalog.View(ctx, caller.Tenant)
	granted, _, err := in.session(view, caller, releases.AccessRead)
	if err != nil {
		return nil, err
	}
	targets, err := granted.reach(view, caller, []string{in.Target})
	if err != nil {
		return nil, err
	}
	return &targets[in.Target].Standing, nil
}

// reach looks at the caller's rights and the targets as they are now.
func (s *session) reach(r *catalog.Reader, caller *api.Identity, names []string) (map[string]*reached, error) {
	for _, name := range names {
		if !s.has(name) {
			return nil, api.Errorf(http.StatusForbidden, "target %.253q is not among those that the operation began with", name)
		}
	}
	return reach(r, caller, s.Verb.Access(), names)
}
