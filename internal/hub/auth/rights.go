package auth

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep-fleet/lockstep/internal/hub/api"
)

const (
	maxRights = 32
	maxVerbs  = 32
)

var (
	namePattern  = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$`)
	scopePattern = regexp.MustCompile(`^[a-z0-9.-]{0,63}\*?$`)
	// unscoped verbs have nothing to do with any one namespace.
	unscoped = []api.Verb{api.TokenManage, api.AuditRead, api.MetricsRead, api.WebhookManage}
)

func checkName(field, name string) error {
	if !namePattern.MatchString(name) {
		return api.Invalid(field, "must be up to 63 lower-case letters, digits, '-', '_' and '.', with a letter or digit at each end")
	}
	return nil
}

func printable(text string, least, most int) bool {
	count := utf8.RuneCountInString(text)
	return count >= least && count <= most && utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Access is what a token or a trust rule gives.
type Access struct {
	Tenant string      `json:"tenant,omitempty" doc:"By default, the caller's."`
	Admin  bool        `json:"admin,omitempty" doc:"Every right, in every tenant."`
	Rights []api.Right `json:"rights,omitempty" doc:"By default, none."`
}

// settle fills in the tenant, and refuses what is malformed or beyond the caller.
func (a *Access) settle(caller *api.Identity) error {
	a.Tenant = cmp.Or(a.Tenant, caller.Tenant)
	switch {
	case a.Admin && len(a.Rights) > 0:
		return api.Invalid("rights", "cannot limit an admin, who has them all")
	case len(a.Rights) > maxRights:
		return api.Invalid("rights", "may be at most %d", maxRights)
	}
	for i, right := range a.Rights {
		if err := checkRight(fmt.Sprintf("rights[%d]", i), right); err != nil {
			return err
		}
	}
	if err := checkName("tenant", a.Tenant); err != nil {
		return err
	}
	return a.within(caller)
}

func checkRight(field string, right api.Right) error {
	// A target is named as its context is, with any character.
	ofTargets := !slices.ContainsFunc(right.Verbs, func(verb string) bool {
		return !strings.HasPrefix(verb, "target.") && !strings.HasPrefix(verb, "release.")
	})
	if right.Scope == "" || !scopePattern.MatchString(right.Scope) && (!ofTargets || !printable(right.Scope, 1, 253)) {
		return api.Invalid(field+".scope",
			"must be a namespace, a space, a worker, a budget, an organization or a cluster, the start of one followed by *, or *")
	} else if len(right.Verbs) == 0 || len(right.Verbs) > maxVerbs {
		return api.Invalid(field+".verbs", "must be from 1 to %d verbs", maxVerbs)
	}
	for _, pattern := range right.Verbs {
		if !slices.ContainsFunc(api.Verbs, func(verb api.Verb) bool { return api.Matches(pattern, string(verb)) }) {
			return api.Invalid(field+".verbs", "has %.40q, which is none of %v", pattern, api.Verbs)
		} else if slices.Contains(unscoped, api.Verb(pattern)) && right.Scope != api.Everywhere {
			return api.Invalid(field+".scope", "must be * for %s", pattern)
		}
	}
	return nil
}

// within refuses access that the caller does not have itself.
func (a *Access) within(caller *api.Identity) error {
	if _, err := caller.TenantFilter(a.Tenant); err != nil {
		return err
	} else if a.Admin {
		return caller.RequireAdmin()
	}
	for _, right := range a.Rights {
		for _, verb := range right.Verbs {
			if !caller.Can(api.Verb(verb), right.Scope) {
				return api.Errorf(http.StatusForbidden, "%s does not have the right %s in %s, so it can neither give it nor take it away",
					caller.Name, verb, right.Scope)
			}
		}
	}
	return nil
}

// Text gives the rights as the command line takes them.
func (a Access) Text() string {
	if a.Admin {
		return "admin"
	} else if len(a.Rights) == 0 {
		return "no rights"
	}
	parts := make([]string, len(a.Rights))
	for i, right := range a.Rights {
		parts[i] = strings.Join(right.Verbs, ",") + "@" + right.Scope
	}
	return strings.Join(parts, " ")
}
