package sops

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/lockstep-fleet/lockstep/internal/confine"
)

// Sealed stands in for a value that has not been decrypted. It passes for base64.
const Sealed = "LockstepSealed00"

var anyCiphertext = regexp.MustCompile(regexp.QuoteMeta(ciphertextStart) + `[^\]\s]*\]`)

// Seal puts [Sealed] in place of each encrypted value, for a reader that has no key and needs only the rest.
func Seal(text []byte) []byte {
	if !Encrypted(text) {
		return text
	}
	return anyCiphertext.ReplaceAllLiteral(text, []byte(Sealed))
}

// fingerprint changes with an encrypted value. SOPS keeps the ciphertexts of those that an edit leaves alone.
func fingerprint(ciphertext string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(ciphertext)))
}

// standIn has the type of the value that it stands for.
func standIn(ciphertext, kind string) any {
	switch kind {
	case "int", "float":
		return int64(1)
	case "bool":
		return false
	case "comment":
		return comment("")
	}
	return confine.StandIn + fingerprint(ciphertext)
}
