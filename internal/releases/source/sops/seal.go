package sops

import "regexp"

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
