package sops

import (
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
)

const ciphertextStart = "ENC[AES256_GCM,"

var ciphertextForm = regexp.MustCompile(`^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(\w+)\]$`)

// A comment is what SOPS makes of a comment inside a list: an item of its own.
type comment string

func isCiphertext(n *yaml.Node) bool { return ciphertextForm.MatchString(n.Value) }

// open decrypts one value, which is bound to its context. It gives no reason
// for a failure, since those of the conversions quote the value.
func open(key cipher.Block, ciphertext, context string) (value any, ok bool) {
	match := ciphertextForm.FindStringSubmatch(ciphertext)
	if match == nil {
		return nil, false
	} else if key == nil {
		return standIn(ciphertext, match[4]), true
	}
	data, dataErr := base64.StdEncoding.DecodeString(match[1])
	nonce, nonceErr := base64.StdEncoding.DecodeString(match[2])
	tag, tagErr := base64.StdEncoding.DecodeString(match[3])
	if dataErr != nil || nonceErr != nil || tagErr != nil {
		return nil, false
	}
	gcm, err := cipher.NewGCMWithNonceSize(key, len(nonce))
	if err != nil {
		return nil, false
	}
	plain, err := gcm.Open(nil, nonce, append(data, tag...), []byte(context))
	if err != nil {
		return nil, false
	}
	switch text := string(plain); match[4] {
	case "str", "bytes":
		value = text
	case "int":
		value, err = strconv.ParseInt(text, 10, 64)
	case "float":
		value, err = strconv.ParseFloat(text, 64)
	case "bool":
		value, err = strconv.ParseBool(text)
	case "time":
		value, err = time.Parse(time.RFC3339Nano, text)
	case "comment":
		value = comment(text)
	}
	return value, value != nil && err == nil
}

// canonical spells a value as the MAC takes it.
func canonical(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case bool:
		if value {
			return "True"
		}
		return "False"
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}
