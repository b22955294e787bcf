package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/term"
)

const (
	maxBody  = 4 << 20
	maxQuote = 300
	// Hiding anything shorter, such as the 1 of ?v=1, would garble messages
	// and keep no secret.
	minSecret = 4
)

// A request is one GET, and knows what of itself must not be shown.
type request struct {
	url     *url.URL
	header  http.Header
	caFile  string
	secrets []string
	// shown is the URL for messages.
	shown string
}

// A reply has at most maxBody bytes of its body.
type reply struct {
	status   int
	location *url.URL
	body     []byte
	cut      bool
}

func newRequest(template string, headers map[string]string, caFile string, vars Vars) (*request, error) {
	u, err := expandURL(template, vars)
	if err != nil {
		return nil, err
	}
	r := &request{url: u, header: http.Header{"User-Agent": {"lockstep"}}, caFile: caFile, secrets: []string{u.RawQuery}}
	r.hideVars(template, vars)
	for _, values := range u.Query() {
		r.secrets = append(r.secrets, values...)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		r.secrets = append(r.secrets, password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value, err := r.headerValue(headers[name], vars)
		if err != nil {
			return nil, fmt.Errorf("header %s for %s: %w", name, r.shown, err)
		}
		r.header.Set(name, value)
		// A server may repeat a token without the "Bearer" before it.
		r.secrets = append(r.secrets, value, value[strings.LastIndexByte(value, ' ')+1:])
	}
	return r, nil
}

// hideVars takes each var for a credential, unless it is in the host, which the whole network sees. The URL shows its name.
func (r *request) hideVars(template string, vars Vars) {
	_, host, _, _ := splitURL(template)
	named := maps.Clone(vars)
	for name, value := range vars {
		if strings.HasPrefix(name, "vars.") && !slices.Contains(References(host), name) {
			named[name], r.secrets = "${"+name+"}", append(r.secrets, value, percentEncoded(value), promQLString.Replace(value))
		}
	}
	if u, err := expandURL(template, named); err == nil {
		r.shown = strings.NewReplacer("%24%7B", "${", "%7D", "}").Replace(shown(u))
	}
}

func (r *request) headerValue(template string, vars Vars) (string, error) {
	return expand(template, everyName, func(name string) (string, error) {
		variable, isEnv := strings.CutPrefix(name, "env.")
		if !isEnv {
			return vars.value(name)
		}
		value, err := fromEnvironment(variable)
		r.secrets = append(r.secrets, value)
		return value, err
	})
}

func fromEnvironment(variable string) (string, error) {
	// A token that was read from a file often ends in a line feed.
	value := strings.TrimSpace(os.Getenv(variable))
	if value == "" {
		return "", fmt.Errorf("the environment variable %s is empty or not set; set it where Lockstep runs", variable)
	}
	return value, nil
}

// CheckEnvironment says which variable a probe's headers lack, if any.
func CheckEnvironment(p Probe) error {
	var headers map[string]string
	switch p := p.(type) {
	case HTTP:
		headers = p.Headers
	case Prometheus:
		headers = p.Headers
	}
	for _, template := range headers {
		for _, name := range References(template) {
			if variable, isEnv := strings.CutPrefix(name, "env."); isEnv {
				if _, err := fromEnvironment(variable); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// get follows no redirect: one to a login page would pass for health, and one
// to another host would be sent the headers.
func (r *request) get(ctx context.Context, wantBody bool) (reply, error) {
	// A connection of its own also shows that new clients can connect.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	if r.caFile != "" {
		roots, err := readRoots(r.caFile)
		if err != nil {
			return reply{}, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	request := &http.Request{Method: http.MethodGet, URL: r.url, Header: r.header, Host: r.header.Get("Host")}
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		return reply{}, r.explain(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	got := reply{status: response.StatusCode}
	got.location, _ = response.Location()
	if wantBody {
		if got.body, err = io.ReadAll(io.LimitReader(response.Body, maxBody+1)); err != nil {
			return reply{}, r.explain(ctx, err)
		}
		got.body, got.cut = got.body[:min(len(got.body), maxBody)], len(got.body) > maxBody
	}
	return got, nil
}

func readRoots(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("caFile %s holds no certificate; give one in PEM format", file)
	}
	return roots, nil
}

func (r *request) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("GET %s %w", r.shown, interrupted(ctx))
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	next := ""
	if errors.As(err, &x509.UnknownAuthorityError{}) {
		next = "; name its authority's certificate in caFile"
	}
	return fmt.Errorf("GET %s failed: %s%s", r.shown, r.quote(err.Error()), next)
}

// wrongStatus does not quote the body, where servers echo requests.
func (r *request) wrongStatus(got reply, want string) error {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", got.status, http.StatusText(got.status)))
	next := ""
	if got.status/100 == 3 && got.location != nil {
		next = "; redirects are not followed, and this one leads to " + r.quote(shown(got.location))
	}
	return fmt.Errorf("GET %s answered %s, not %s%s", r.shown, status, want, next)
}

// quote makes the other side's words fit for a message.
func (r *request) quote(text string) string {
	secrets := slices.DeleteFunc(slices.Clone(r.secrets), func(secret string) bool { return len(secret) < minSecret })
	text = redact.Credentials(secrets...).Text(text)
	return term.Escape(term.Shorten(strings.Join(strings.Fields(text), " "), maxQuote))
}
