package clients

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
)

// A Kind is a make of forge. Forgejo is a Gitea.
type Kind string

// The kinds.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Gitea  Kind = "gitea"
)

var (
	public = map[string]Kind{"github.com": GitHub, "gitlab.com": GitLab, "codeberg.org": Gitea, "gitea.com": Gitea}
	// aliases are other names under which those serve Git.
	aliases = map[string]string{"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}

	// ErrNoAddress is returned for a repository whose URL does not say where its forge is.
	ErrNoAddress = errors.New("the repository's URL does not say where its forge is")
	// ErrNoForge is returned for a server that has answered, but not as any forge does.
	ErrNoForge error = &forge.Error{Code: http.StatusNotFound, Message: "the server is no GitHub, GitLab or Gitea"}
)

// A Site is where a repository is at its forge.
type Site struct {
	// Kind is empty until the server has been asked.
	Kind Kind
	// SameHost is set if Git is served by the forge's own host, so that one's token may be sent to the other.
	SameHost bool
	// base is the forge's address as far as it is known, and path leads from there to the repository.
	base url.URL
	path []string
	// exact is set if base has been given, and is no guess.
	exact bool
}

// Locate works out a site from a repository's URL, and from the forge's kind and address if they are given.
func Locate(repository string, kind Kind, address string) (Site, error) {
	if !strings.Contains(repository, "://") {
		repository = "ssh://" + strings.Replace(repository, ":", "/", 1)
	}
	git, err := url.Parse(repository)
	if err != nil {
		return Site{}, ErrNoAddress
	}
	host, onWeb := strings.ToLower(git.Hostname()), git.Scheme == "https" || git.Scheme == "http"
	s := Site{Kind: kind, SameHost: true, path: segments(strings.TrimSuffix(strings.TrimRight(git.Path, "/"), ".git"))}
	s.base = url.URL{Scheme: "https", Host: cmp.Or(aliases[host], host)}
	switch {
	case address != "":
		given, err := url.Parse(address)
		if err != nil || given.Scheme != "https" && given.Scheme != "http" || given.Host == "" || given.User != nil || given.RawQuery != "" {
			return Site{}, errors.New("the forge's address must be such as https://git.example.com, with no user and no query")
		}
		s.SameHost = strings.EqualFold(given.Hostname(), s.base.Host) && (!onWeb || given.Scheme == git.Scheme && given.Port() == git.Port())
		s.base, s.exact = url.URL{Scheme: given.Scheme, Host: strings.ToLower(given.Host), Path: strings.TrimRight(given.Path, "/")}, true
		if folders := segments(given.Path); onWeb && len(s.path) > len(folders) && slices.Equal(s.path[:len(folders)], folders) {
			s.path = s.path[len(folders):]
		} else if git.Scheme == "file" {
			s.path = s.path[max(0, len(s.path)-2):]
		}
	case kindAt(s.base.Host) != "":
		s.SameHost = git.Scheme != "http"
	case onWeb:
		s.base = url.URL{Scheme: git.Scheme, Host: git.Host}
	case kind == "" || host == "":
		return Site{}, ErrNoAddress
	}
	if len(s.path) < 2 {
		return Site{}, fmt.Errorf("%w, as it does not end in OWNER/NAME", ErrNoAddress)
	}
	s.Kind = cmp.Or(kind, kindAt(s.base.Host))
	return s, nil
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func kindAt(host string) Kind {
	if strings.HasSuffix(host, ".ghe.com") {
		return GitHub
	}
	return public[host]
}

// root is the forge's address. Only GitLab has groups in groups, so elsewhere a longer path starts with the forge's own folder.
func (s Site) root() *url.URL {
	root := s.base
	if !s.exact && s.Kind != GitLab && len(s.path) > 2 {
		root.Path = "/" + strings.Join(s.path[:len(s.path)-2], "/")
	}
	return &root
}

func (s Site) api() *url.URL {
	api := s.root()
	if s.Kind == GitHub && kindAt(api.Host) == GitHub {
		return &url.URL{Scheme: "https", Host: "api." + api.Host, Path: "/"}
	}
	api.Path += map[Kind]string{GitHub: "/api/v3/", GitLab: "/api/v4/", Gitea: "/api/v1/"}[s.Kind]
	return api
}

func (s Site) ownerAndName() (owner, name string) {
	return s.path[len(s.path)-2], s.path[len(s.path)-1]
}

// detect asks the site's own host for each forge's version.
func detect(ctx context.Context, o Options) (Kind, error) {
	// A token that has expired leaves the question open, as an outage does.
	var outage, rejection error
	for _, probe := range []struct {
		kind      Kind
		path, key string
	}{{Gitea, "version", "version"}, {GitLab, "version", "revision"}, {GitHub, "meta", "installed_version"}} {
		o.Site.Kind = probe.kind
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.Site.api().String()+probe.path, nil)
		if err != nil {
			return "", err
		}
		response, err := newTransport(o.Transport, o.Site.api(), o.Token).client().Do(request)
		if err != nil {
			if !forge.Lasting(err) {
				outage = plain(err)
			} else if refusal, _ := errors.AsType[*forge.Error](err); refusal.Code == http.StatusUnauthorized {
				rejection = refusal
			}
			continue
		}
		var answer map[string]any
		_ = json.NewDecoder(response.Body).Decode(&answer)
		_ = response.Body.Close()
		if answer[probe.key] != nil {
			return probe.kind, nil
		}
	}
	return "", cmp.Or(outage, rejection, ErrNoForge)
}
