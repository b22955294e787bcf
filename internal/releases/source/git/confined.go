package git

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/confine"
)

// confined returns the environment of a command in a process that may be confined. There, a repository that the trusted
// input does not read gets nothing of the user's: a token or a key for one repository often opens others.
func (c clone) confined(ctx context.Context, env []string) ([]string, error) {
	if !confine.Active() || c.url == "" {
		return env, nil
	}
	a := c.access
	files, err := confine.KeyFiles(a.CAFile, a.CertFile, a.KeyFile)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(c.url)
	onWeb := err == nil && (u.Scheme == "https" || u.Scheme == "http")
	var addresses []string
	if onWeb {
		found, err := confine.Server(ctx, u)
		if err != nil {
			return nil, err
		}
		for _, address := range found {
			addresses = append(addresses, strings.TrimSuffix(net.JoinHostPort(address.Unmap().String(), ""), ":"))
		}
	}
	shown := Address{URL: c.url}.Shown()
	switch {
	case confine.Allows("repository", c.url, a.Username, a.Password, a.Insecure, files):
		return append(env, "GIT_ALLOW_PROTOCOL="+strings.Join(protocols, ":")), nil
	case a.Username+a.Password+a.CertFile+a.KeyFile != "" || onWeb && u.User != nil:
		return nil, confine.NoCredentials(shown)
	// Go and curl must agree on which host this is.
	case !onWeb || strings.ContainsFunc(u.Host, func(r rune) bool { return r > '~' || r == '%' }):
		return nil, fmt.Errorf("a preview reads a repository that the followed branch does not use only over HTTP, and %.200q is not", shown)
	}
	env = slices.DeleteFunc(env, func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return !slices.Contains(anonymous, name)
	})
	pin := ""
	if addresses != nil {
		pin = u.Hostname() + ":" + confine.Port(u) + ":" + strings.Join(addresses, ",")
	}
	return append(env, "HOME="+os.DevNull, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=https:http",
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.followRedirects", "GIT_CONFIG_VALUE_0=false",
		"GIT_CONFIG_KEY_1=http.curloptResolve", "GIT_CONFIG_VALUE_1="+pin), nil
}

// anonymous has the variables that give git no credentials.
var anonymous = strings.Fields("PATH LC_ALL TMPDIR HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR " +
	"GIT_SSL_CAINFO GIT_SSL_NO_VERIFY GIT_TERMINAL_PROMPT GIT_EXEC_PATH")
