// Package signature signs webhooks as Standard Webhooks specifies. It imports only the standard library.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// SecretPrefix starts a secret whose key is in base64. Any other secret is its own key.
const SecretPrefix = "whsec_"

// Key is nil for a secret that is of no use.
func Key(secret string) []byte {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, SecretPrefix); ok {
		var err error
		if key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n")); err != nil {
			return nil
		}
	}
	if len(key) == 0 {
		return nil
	}
	return key
}

// Of returns the signature of one try of a delivery.
func Of(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Header returns the headers of a signed body in JSON. The id is the same for each try.
func Header(key []byte, id string, now time.Time, body []byte) http.Header {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	return http.Header{
		"Content-Type": {"application/json"},
		"Webhook-Id":   {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {Of(key, id, timestamp, body)},
	}
}
