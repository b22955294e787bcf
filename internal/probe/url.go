package probe

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var (
	// urlHost finds the host and port, in a URL whose references are masked.
	urlHost  = regexp.MustCompile(`^(?i:https?)://(?:[^/?#]*@)?([^/?#]*)`)
	hostPart = regexp.MustCompile(`^[-A-Za-z0-9._]+(:[0-9]+)?$`)

	// The parser's own errors quote the URL, with its password.
	errNotURL = errors.New(`the URL is malformed; write it as https://host:port/path, with special characters percent-encoded`)
)

// splitURL returns a template's host and port, and what is around them.
func splitURL(template string) (before, host, after string, _ error) {
	// A label's key may have a slash in it.
	masked := reference.ReplaceAllStringFunc(template, func(ref string) string { return strings.Repeat("x", len(ref)) })
	at := urlHost.FindStringSubmatchIndex(masked)
	if at == nil {
		return "", "", "", errors.New("the URL does not start with http:// or https://; add one of them")
	}
	return template[:at[2]], template[at[2]:at[3]], template[at[3]:], nil
}

// CheckURL says what is wrong with a URL, whatever its variables hold. It
// returns the variables in the host, whose values must pass [CheckHost].
func CheckURL(template string) (inHost []string, _ error) {
	vars := Vars{}
	for _, name := range References(template) {
		vars[name] = "1"
	}
	if _, err := expandURL(template, vars); err != nil {
		return nil, err
	}
	_, host, _, err := splitURL(template)
	return References(host), err
}

// CheckHost refuses a value that cannot be part of a host name. There is no
// escaping there, and "user@cluster" would send the request elsewhere.
func CheckHost(name, value string) error {
	if !hostPart.MatchString(value) {
		return fmt.Errorf("${%s} is %.80q, which cannot be part of a host name; put the host in a label, and use ${labels.KEY}", name, value)
	}
	return nil
}

// Unlike "+", %20 is a space in a password, a path and a query alike.
func percentEncoded(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

func expandURL(template string, vars Vars) (*url.URL, error) {
	before, host, after, err := splitURL(template)
	if err != nil {
		return nil, err
	}
	escaped := vars.escaped(percentEncoded)
	before, beforeErr := expand(before, everyName, escaped)
	after, afterErr := expand(after, everyName, escaped)
	host, hostErr := expand(host, everyName, func(name string) (string, error) {
		value, err := vars.value(name)
		if err != nil {
			return "", err
		}
		return value, CheckHost(name, value)
	})
	if err := errors.Join(beforeErr, hostErr, afterErr); err != nil {
		return nil, err
	}
	u, err := url.Parse(before + host + after)
	if err != nil || u.Hostname() == "" || strings.Contains(u.RawQuery, " ") {
		return nil, errNotURL
	}
	return u, nil
}

// shown is a URL without the parts where credentials go.
func shown(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
