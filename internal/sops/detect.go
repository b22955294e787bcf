package sops

import (
	"bytes"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// metadataLine finds SOPS's metadata in what cannot be parsed, and in the
// dotenv and INI formats.
var metadataLine = regexp.MustCompile(`(?m)^(?:sops:\s*$|sops_mac=ENC\[|\[sops\]\s*$|\t"sops": \{\s*$)`)

// Encrypted reports whether SOPS encrypted text, or a document in it. That
// includes files which [Decrypt] refuses, so that none passes for plain text.
// Only text that holds a ciphertext is parsed.
func Encrypted(text []byte) bool {
	if !bytes.Contains(text, []byte(ciphertextStart)) {
		return false
	}
	documents, err := parse(text)
	if err != nil {
		return metadataLine.Match(text)
	}
	return slices.ContainsFunc(documents, encryptedObject)
}

func encryptedObject(n *yaml.Node) bool {
	if isCiphertext(member(member(n, metadataKey), "mac")) {
		return true
	}
	// Tools that rewrite manifests drop the metadata, or wrap objects in a list.
	if member(n, "kind").Value == "Secret" {
		return slices.ContainsFunc(member(n, "data").Content, isCiphertext) ||
			slices.ContainsFunc(member(n, "stringData").Content, isCiphertext)
	}
	return slices.ContainsFunc(member(n, "items").Content, encryptedObject)
}
