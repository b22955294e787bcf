package tools

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/signature"
)

const tolerance = 5 * time.Minute

// standardContent starts what Standard Webhooks signs. Taken as a body of GitHub's, that would
// pass with the same signature, and for ever.
var standardContent = regexp.MustCompile(`^[^\s{\[]+\.\d{10}\.`)

// signed checks a delivery, and identifies it by something that its signature covers. It does
// the same work with no secret, so that the time taken says little about a connection.
func signed(secret string, header http.Header, body []byte, now time.Time) (id string, valid bool) {
	key := signature.Key(secret)
	if signatures := header.Get("Webhook-Signature"); signatures != "" {
		id, timestamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
		seconds, err := strconv.ParseInt(timestamp, 10, 64)
		want := []byte(signature.Of(key, id, timestamp, body))
		valid = slices.ContainsFunc(strings.Fields(signatures), func(got string) bool { return hmac.Equal([]byte(got), want) })
		return "id:" + id, valid && key != nil && id != "" && err == nil && now.Sub(time.Unix(seconds, 0)).Abs() <= tolerance
	}
	// GitHub decodes no secret, and does not sign X-GitHub-Delivery.
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	want, digest := "sha256="+hex.EncodeToString(mac.Sum(nil)), sha256.Sum256(body)
	valid = hmac.Equal([]byte(header.Get("X-Hub-Signature-256")), []byte(want))
	return "body:" + hex.EncodeToString(digest[:]), valid && key != nil && !standardContent.Match(body)
}
