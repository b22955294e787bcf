package render

import (
	"encoding/base64"
	"strconv"
	"strings"
)

const withheld = "…"

// Withhold returns a function that blanks the values in a message, whether they
// stand there as they are, quoted or in base64.
func Withhold(values []string) func(message string) string {
	s := secrets{}
	for _, v := range values {
		s.addLines(v)
		if v != "" {
			s[base64.StdEncoding.EncodeToString([]byte(v))] = struct{}{}
		}
	}
	return s.withhold
}

// secrets are the values to keep out of a message that a library wrote.
type secrets map[string]struct{}

// collect takes the values of a Secret, of a patch that may be meant for one,
// and of either inside a list.
func (s secrets) collect(v *value) {
	if v.kind == listKind {
		for i := range v.items {
			s.collect(&v.items[i])
		}
		return
	}
	if items := v.member("items"); items != nil {
		s.collect(items)
	}
	fields := []string{"data", "stringData"}
	if path := v.str("path"); strings.HasPrefix(path, "/data") || strings.HasPrefix(path, "/stringData") {
		fields = []string{"value"}
	}
	for _, field := range fields {
		if m := v.member(field); m != nil && v.str("kind") != "ConfigMap" {
			s.addValue(m)
		}
	}
}

func (s secrets) addValue(v *value) {
	s.addLines(v.text)
	s.addLines(v.written)
	if decoded, err := base64.StdEncoding.DecodeString(v.text); err == nil {
		s.addLines(string(decoded))
	}
	for i := range v.items {
		s.addValue(&v.items[i])
	}
}

// addLines takes each line, and what follows its first "=", as written and as
// Go would quote it.
func (s secrets) addLines(text string) {
	for line := range strings.Lines(text) {
		_, assigned, _ := strings.Cut(line, "=")
		for _, secret := range []string{line, assigned} {
			if secret = strings.Trim(secret, " \t\r\n\"'"); secret != "" {
				escaped := strconv.Quote(secret)
				s[secret], s[escaped[1:len(escaped)-1]] = struct{}{}, struct{}{}
			}
		}
	}
}

// withhold blanks the secrets in message. A short one counts only as a whole
// word: blanking each "a" would give it away, and ruin the message.
func (s secrets) withhold(message string) string {
	const short = 4
	inWord := func(i int) bool {
		return i >= 0 && i < len(message) && strings.IndexByte(alphanumerics, message[i]) >= 0
	}
	// Marking first and blanking afterwards copes with secrets that overlap.
	marked := make([]bool, len(message))
	for secret := range s {
		for from := 0; ; {
			at := strings.Index(message[from:], secret)
			if at < 0 {
				break
			}
			start, end := from+at, from+at+len(secret)
			if from = end; len(secret) > short || !inWord(start-1) && !inWord(end) {
				for i := start; i < end; i++ {
					marked[i] = true
				}
			}
		}
	}
	var out strings.Builder
	for i, secret := range marked {
		if !secret {
			out.WriteByte(message[i])
		} else if i == 0 || !marked[i-1] {
			out.WriteString(withheld)
		}
	}
	return out.String()
}
