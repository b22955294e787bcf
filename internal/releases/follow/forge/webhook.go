package forge

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxWebhook is the most that GitHub sends.
	maxWebhook = 25 << 20
	// hintBurst hints are acted on at once, and then one in each hintPause.
	hintBurst = 5
	hintPause = time.Second
)

// news leaves out statuses and comments, which a follower causes itself.
var news = []string{"push", "create", "delete", "pull_request", "Push Hook", "Tag Push Hook", "Merge Request Hook", "System Hook"}

var errUnsigned = errors.New("the signature or token is missing or wrong; give the webhook the follower's secret")

// A Webhook takes any forge's deliveries as hints to look at the repository. A body is hashed as it arrives, and is
// neither kept nor parsed, so a delivery that is replayed can only cause a poll.
type Webhook struct {
	secret func() (string, error)
	log    *slog.Logger
	hints  chan struct{}
	logged rate.Sometimes
}

// NewWebhook asks for the secret at each delivery.
func NewWebhook(secret func() (string, error), log *slog.Logger) *Webhook {
	return &Webhook{secret: secret, log: log, hints: make(chan struct{}, 1), logged: rate.Sometimes{Interval: time.Minute}}
}

// Run calls heard after each delivery, or once for several, until ctx ends.
func (h *Webhook) Run(ctx context.Context, heard func()) {
	pace := rate.NewLimiter(rate.Every(hintPause), hintBurst)
	for pace.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case <-h.hints:
			heard()
		}
	}
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refuse := func(code int, answer string, cause error) {
		h.logged.Do(func() { h.log.Warn("refused a webhook", "from", r.RemoteAddr, "cause", cause) })
		http.Error(w, answer, code)
	}
	secret, err := h.secret()
	if err != nil || secret == "" {
		refuse(http.StatusForbidden, "this follower has no webhook secret; its log says more", err)
		return
	}
	err = &http.MaxBytesError{Limit: maxWebhook}
	if r.ContentLength <= maxWebhook {
		err = verify(secret, r.Header, http.MaxBytesReader(w, r.Body, maxWebhook))
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	event := cmp.Or(r.Header.Get("X-Gitlab-Event"), r.Header.Get("X-Gitea-Event"), r.Header.Get("X-GitHub-Event"))
	switch {
	case tooLarge:
		refuse(http.StatusRequestEntityTooLarge, "the body is over 25 MiB", err)
	case errors.Is(err, errUnsigned):
		refuse(http.StatusUnauthorized, err.Error(), err)
	case err != nil:
		refuse(http.StatusBadRequest, "the body was cut short", err)
	case event == "" || slices.Contains(news, event):
		select {
		case h.hints <- struct{}{}:
		default:
		}
		w.WriteHeader(http.StatusAccepted)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func verify(secret string, header http.Header, body io.Reader) error {
	// Gitea and Forgejo send GitHub's header too.
	github, standard := header.Get("X-Hub-Signature-256"), header.Get("Webhook-Signature")
	encodedKey, isSigningToken := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	switch {
	case github != "":
		sum, err := sign([]byte(secret), body)
		return cmp.Or(err, match("sha256="+hex.EncodeToString(sum), github))
	case standard != "" && isSigningToken && err == nil && len(key) > 0:
		sum, err := sign(key, io.MultiReader(strings.NewReader(header.Get("Webhook-Id")+"."+header.Get("Webhook-Timestamp")+"."), body))
		return cmp.Or(err, match("v1,"+base64.StdEncoding.EncodeToString(sum), strings.Fields(standard)...))
	}
	return match(secret, header.Get("X-Gitlab-Token"))
}

func sign(key []byte, text io.Reader) ([]byte, error) {
	mac := hmac.New(sha256.New, key)
	_, err := io.Copy(mac, text)
	return mac.Sum(nil), err
}

// match compares hashes, so that its time does not even tell a token's length.
func match(want string, offered ...string) error {
	wanted := sha256.Sum256([]byte(want))
	for _, text := range offered {
		if got := sha256.Sum256([]byte(text)); hmac.Equal(wanted[:], got[:]) {
			return nil
		}
	}
	return errUnsigned
}
