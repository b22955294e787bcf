package follow

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge"
	"github.com/lockstep-fleet/lockstep/internal/releases/follow/forge/clients"
)

const (
	// detectTimeout is how long a silent forge delays the start, and wakeTimeout bounds a standby's word to the leader.
	detectTimeout = 5 * time.Second
	wakeTimeout   = 10 * time.Second
	maxCAFile     = 4 << 20
)

// forgeFlags say which forge has the repository, and whom to be there.
type forgeFlags struct {
	kind, url, appID       string
	token, appKey, webhook secretFlag
}

func (f *forgeFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.kind, "forge", "", "github, gitlab, gitea (also for Forgejo) or none; detected if there is a token")
	flags.StringVar(&f.url, "forge-url", "", "the forge's address, if the repository's URL does not start with it")
	f.token.add(flags, "forge-token-file", "LOCKSTEP_FORGE_TOKEN", "the token for the forge, if it is not that for Git")
	flags.StringVar(&f.appID, "github-app-id", "", "the ID of a GitHub App to act as, instead of a token")
	f.appKey.add(flags, "github-app-key-file", "LOCKSTEP_GITHUB_APP_KEY", "the GitHub App's private key")
	f.webhook.add(flags, "webhook-secret-file", "LOCKSTEP_WEBHOOK_SECRET", "the secret of webhooks to POST /webhook")
}

func (f *forgeFlags) check() error {
	switch {
	case !slices.Contains([]string{"", "github", "gitlab", "gitea", "none"}, f.kind):
		return fmt.Errorf("--forge is github, gitlab, gitea (also for Forgejo) or none, and not %.40q", f.kind)
	case (f.appID != "") != f.appKey.given():
		return errors.New("a GitHub App needs both --github-app-id and --github-app-key-file")
	case f.appID != "" && f.token.given():
		return errors.New("give the forge's token or a GitHub App, and not both")
	case f.appID != "" && (f.kind == "gitlab" || f.kind == "gitea"):
		return errors.New("--github-app-id is for GitHub; give --forge-token-file instead")
	}
	if _, err := f.readToken(context.Background()); err != nil && f.token.given() {
		return err
	} else if _, err := f.webhook.read(); err != nil && f.webhook.given() {
		return err
	}
	return nil
}

func (f *forgeFlags) readToken(context.Context) (string, error) {
	token, err := f.token.read()
	if strings.ContainsFunc(token, unicode.IsControl) {
		return "", errors.New("the forge's token has several lines, or a control character; give only the token, in UTF-8")
	}
	return token, err
}

// addForge comes before the follower is made, and start after. Stop returns when the last statuses are out.
func (s *server) addForge(ctx context.Context) (start func() (stop func()), _ error) {
	f, o := &s.forgeFlags, &s.options
	if err := f.check(); err != nil {
		return nil, err
	} else if f.webhook.path != "" && s.listen.address == "" {
		return nil, errors.New("--webhook-secret-file needs --listen, such as --listen :8471")
	} else if err := s.findForge(ctx); err != nil {
		return nil, err
	}
	o.Woken = s.lookAtPulls
	webhook := forge.NewWebhook(f.webhook.read, o.Log)
	s.mux.Handle("POST /webhook", webhook)
	tasks := []func(context.Context){func(ctx context.Context) { webhook.Run(ctx, func() { s.hear(ctx) }) }}
	if s.forge != nil {
		statuses := forge.NewStatuses(s.forge, o.Log)
		tasks, s.reports = append(tasks, statuses.Run), append(s.reports, statuses.Report)
		s.leads = append(s.leads, func(term context.Context) {
			<-term.Done()
			// One that is told to stop has the Lease for a moment more.
			if ctx.Err() == nil {
				statuses.Resign()
			}
		})
	}
	return func() func() {
		// A rollout may end after an interrupt, and is still reported.
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		var running sync.WaitGroup
		for _, task := range tasks {
			running.Go(func() { task(ctx) })
		}
		return func() {
			cancel()
			running.Wait()
		}
	}, nil
}

// hear does the same for a push as for a pull request, since a push changes what each would be merged with.
func (s *server) hear(ctx context.Context) {
	s.lookAtPulls()
	waking, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	if err := s.follower.Pushed(waking); err != nil && ctx.Err() == nil {
		s.options.Log.Warn("cannot pass a webhook on to the leader, which will see the push at its next poll", "error", err)
	}
}

func (s *server) lookAtPulls() {
	select {
	case s.pullsChanged <- struct{}{}:
	default:
	}
}

// findForge sets s.forge, if there is one. A token for Git alone is no promise that there is.
func (s *server) findForge(ctx context.Context) error {
	f, mirror, log := &s.forgeFlags, s.options.Mirror, s.options.Log
	ownToken, kind := f.token.given() || f.appID != "", clients.Kind(f.kind)
	wanted := f.kind != "none" && (ownToken || f.kind != "" || f.url != "")
	if f.appID != "" {
		kind = clients.GitHub
	}
	site, err := clients.Locate(mirror.Address.URL, kind, f.url)
	switch {
	case !wanted && (err != nil || !ownToken && (f.kind == "none" || mirror.Credentials == nil || !site.SameHost)):
		return nil
	case errors.Is(err, clients.ErrNoAddress):
		return fmt.Errorf("%w; give --forge-url, or --forge none", err)
	case err != nil:
		return fmt.Errorf("--forge-url: %w", err)
	}
	client, err := s.forgeClient(site)
	if err != nil {
		return err
	}
	if mirror.Credentials == nil && site.SameHost && strings.HasPrefix(mirror.Address.URL, "http") && !hasUser(mirror.Address.URL) {
		mirror.Credentials = func(ctx context.Context) (string, string, error) {
			token, err := client.Token(ctx)
			return s.repository.username, token, err
		}
	}
	if f.kind == "none" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, detectTimeout)
	defer cancel()
	switch kind, err := client.Detect(ctx); {
	case errors.Is(err, clients.ErrNoForge) && wanted:
		return fmt.Errorf("%w; check --forge-url, or name it with --forge", err)
	case forge.Lasting(err) && !wanted:
		log.Info("found no forge that takes the token for Git, so commits get no statuses; --forge can name one")
		return nil
	case err != nil:
		log.Warn("cannot tell the kind of forge yet; --forge can name it", "error", err)
	default:
		log.Info("using a forge", "kind", kind)
	}
	s.forge = client
	return nil
}

func hasUser(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	host, _, _ := strings.Cut(rest, "/")
	return strings.Contains(host, "@")
}

func (s *server) forgeClient(site clients.Site) (*clients.Client, error) {
	f, mirror := &s.forgeFlags, s.options.Mirror
	o := clients.Options{Site: site}
	switch gitToken := mirror.Credentials; {
	case f.appID != "":
		o.App = &clients.App{ID: f.appID, Key: f.appKey.read}
	case f.token.given():
		o.Token = f.readToken
	case gitToken == nil:
		return nil, errors.New("the forge needs a token; give --forge-token-file, or set LOCKSTEP_FORGE_TOKEN")
	case !site.SameHost:
		return nil, errors.New("the token for Git goes only to the repository's host; give the forge's with --forge-token-file")
	default:
		o.Token = func(ctx context.Context) (string, error) {
			_, token, err := gitToken(ctx)
			return token, err
		}
	}
	var err error
	if o.Transport, err = trusting(mirror.Address.Access.CAFile); err != nil {
		return nil, err
	}
	return clients.New(o)
}

// trusting adds a file's certificates, if one is given, to the system's.
func trusting(caFile string) (http.RoundTripper, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if caFile == "" {
		return transport, nil
	}
	pem, err := readFlagFile("ca-file", caFile, maxCAFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, errors.New("the file of --ca-file has no certificate; give one in PEM")
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}
