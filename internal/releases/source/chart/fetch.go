package chart

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/oci"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/internal/retry"
)

const maxAttempts = 5

// Tests shorten the backoff.
var backoff = retry.Backoff{First: 500 * time.Millisecond, Max: 4 * time.Second}

// Helm's getters and its dependency manager keep only the text of a failure.
var (
	statusCode = regexp.MustCompile(`(?: : |status code )([45]\d\d)\b`)
	overLimit  = regexp.MustCompile(`the download of \S+ passes the limit[^\n]*`)
	cutOff     = regexp.MustCompile(
		`\bEOF\b|connection reset|broken pipe|server closed|connection broken|stream error|GOAWAY|handshake timeout`)
	unreached = regexp.MustCompile(`\b(dial|read|write|proxyconnect) tcp|deadline exceeded|Client\.Timeout|x509:|credential not found`)
)

// fetch tries a download until it works or more tries cannot help, and words the
// failure. login is the command that would store credentials for the server, if any.
func fetch(ctx context.Context, login string, download func() error) error {
	for attempt := 1; ; attempt++ {
		err := download()
		if _, final := errors.AsType[oci.Refusal](err); err == nil || final {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		message := withoutCredentials(strings.TrimSpace(err.Error()))
		if limit := overLimit.FindString(message); limit != "" {
			return errors.New(limit)
		}
		var status string
		if found := statusCode.FindStringSubmatch(message); found != nil {
			status = found[1]
		}
		passing := status == "408" || status == "429" || strings.HasPrefix(status, "5") || status == "" && cutOff.MatchString(message)
		code, _ := strconv.Atoi(status) // Without one, it is 0.
		if (!passing || attempt == maxAttempts) && (passing || outage.IsStatus(code) || status == "" && unreached.MatchString(message)) {
			outage.Note(ctx)
		}
		switch {
		case !passing:
			return explainDownload(message, status, login)
		case attempt == maxAttempts:
			return fmt.Errorf("the download failed %d times (%s); try again later", maxAttempts, message)
		}
		if err := backoff.Wait(ctx, attempt); err != nil {
			return err
		}
	}
}

func explainDownload(message, status, login string) error {
	has := func(text string) bool { return strings.Contains(message, text) }
	switch refused := status == "401" || status == "403" || has("credential not found"); {
	case refused && login == "":
		return fmt.Errorf("the server refuses access (%s); check the credentials in the address", message)
	case refused:
		return remedy.Errorf(`the server refuses access (%s); run "%s", or check %s`, message, login, remedy.Credentials)
	case has("helm repo update"):
		return remedy.Errorf(`%s; check the name and %s, and run "helm repo update"`,
			strings.Replace(message, ". (try 'helm repo update')", "", 1), remedy.ChartVersion)
	case status == "404", has("not found"), has("could not locate a version"), has("unable to locate any tags"):
		return fmt.Errorf("the server does not have it (%s); check the address, the name and the version", message)
	case has("HTTP response to HTTPS client"):
		return remedy.Errorf("the server does not speak TLS (%s); for a registry, %s if that is intended", message, remedy.AllowPlainHTTP)
	case has("x509:"):
		return remedy.Errorf("the server's certificate is not trusted (%s); %s", message, remedy.GiveAuthority)
	}
	return fmt.Errorf("%s; check the address and the network", message)
}
