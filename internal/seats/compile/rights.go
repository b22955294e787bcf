package compile

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/seats"
)

var (
	spaceForm  = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]{0,62}\*?|\*)$`)
	headerForm = regexp.MustCompile(`^[-a-zA-Z0-9]{1,64}$`)
	methods    = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
)

// party checks seat:NAME or team:NAME.
func (c *compiler) party(path, text string) {
	switch kind, name, _ := strings.Cut(text, ":"); {
	case kind == kindSeat && name != "":
		lookUp(c, path, kind, name, c.seats)
	case kind == kindTeam && name != "":
		lookUp(c, path, kind, name, c.teams)
	default:
		c.refuse(path, "%.60q must be seat:NAME or team:NAME", text)
	}
}

func (c *compiler) compileGrants() {
	for i, grant := range c.spec.Grants {
		path := at("spec.grants", i)
		c.party(path+".to", grant.To)
		kind, name, _ := strings.Cut(grant.Resource, ":")
		switch {
		case kind == kindTeam && name != "":
			lookUp(c, path+".resource", kind, name, c.teams)
		case kind == kindConnection && name != "":
			if found := lookUp(c, path+".resource", kind, name, c.connections); found != nil && found.HTTP == nil {
				c.refuse(path+".resource", "connection %s is a webhook or a repository, which no seat can call", name)
			}
		case kind == kindStack && name != "":
			if c.stacks[name] == "" {
				c.refuse(path+".resource", "no connection has %.60q in repository.stacks, so there is nowhere to propose its changes", name)
			}
		case kind != kindSpace && kind != kindCluster || !spaceForm.MatchString(name):
			c.refuse(path+".resource", "%.60q must be team:NAME, connection:NAME, stack:NAME, space:NAME or cluster:NAME, "+
				"where the last two may end in *", grant.Resource)
			kind = ""
		}
		if len(grant.Actions) == 0 {
			c.refuse(path+".actions", "is empty, so nothing is granted")
		}
		for j, action := range grant.Actions {
			if on := c.Actions[action]; on == "" {
				c.refuse(at(path+".actions", j), "%.60q is none of %s; no seat can approve or apply",
					action, strings.Join(slices.Sorted(maps.Keys(c.Actions)), ", "))
			} else if kind != "" && on != kind {
				c.refuse(at(path+".actions", j), "%s is an action on a %s, and the resource is a %s", action, on, kind)
			}
			c.rights[grant.To] = append(c.rights[grant.To], seats.Right{Action: action, Resource: name})
		}
	}
}

func (c *compiler) compileRoutes() {
	for i, route := range c.spec.Routes {
		c.party(at("spec.routes", i)+".from", route.From)
		c.party(at("spec.routes", i)+".to", route.To)
		c.routes[route.From] = append(c.routes[route.From], route.To)
	}
}

func (c *compiler) compileConnections(r *Result) {
	c.stacks = map[string]string{}
	for i, given := range c.spec.Connections {
		path, made := at("spec.connections", i), seats.Connection{Name: given.Name}
		if given.SecretRef != nil {
			c.secretKey(path+".secretRef", *given.SecretRef)
			r.Secrets[given.Name] = *given.SecretRef
		}
		switch hook, out, repository := given.Webhook, given.HTTP, given.Repository; {
		case repository != nil && hook == nil && out == nil:
			made.Repository = c.compileRepository(path, given)
		case repository != nil || (hook == nil) == (out == nil):
			c.refuse(path, "must have one of webhook, http and repository")
		case hook != nil:
			if given.SecretRef == nil {
				c.refuse(path+".secretRef", "is needed, to check each delivery's signature")
			}
			if len(hook.DeliverTo) == 0 {
				c.refuse(path+".webhook.deliverTo", "must name a seat")
			}
			for j, name := range hook.DeliverTo {
				c.activeSeat(at(path+".webhook.deliverTo", j), name)
			}
			made.DeliverTo = set(hook.DeliverTo, strings.Compare)
		default:
			made.HTTP = &seats.HTTP{BaseURL: out.BaseURL, Methods: out.Methods, Header: out.Header, VerifyPath: out.VerifyPath}
			c.checkHTTP(path+".http", made.HTTP)
		}
		r.Connections = append(r.Connections, made)
	}
}

// plainURL is nil unless the text is an HTTP address with no user, query or fragment.
func plainURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return nil
	}
	return u
}

func (c *compiler) checkHTTP(path string, h *seats.HTTP) {
	if plainURL(h.BaseURL) == nil {
		c.refuse(path+".baseURL", "must be such as https://api.example.com/v1, with no user or query")
	}
	for i, method := range h.Methods {
		if !slices.Contains(methods, method) {
			c.refuse(at(path+".methods", i), "%.60q is none of %s", method, strings.Join(methods, ", "))
		}
	}
	if h.Methods = set(h.Methods, strings.Compare); len(h.Methods) == 0 {
		h.Methods = []string{http.MethodGet}
	}
	if h.Header == "" {
		h.Prefix = "Bearer "
	}
	if h.Header = cmp.Or(h.Header, "Authorization"); !headerForm.MatchString(h.Header) {
		c.refuse(path+".header", "must be the name of a header")
	}
	if h.VerifyPath != "" && !strings.HasPrefix(h.VerifyPath, "/") {
		c.refuse(path+".verifyPath", "must start with /")
	}
}

func (c *compiler) activeSeat(path, name string) {
	if found := c.seats[name]; found == nil {
		c.refuse(path, "there is no seat %.60q", name)
	} else if found.Retired {
		c.refuse(path, "seat %s is retired", name)
	}
}
