// Package prose words numbers and lists for people. It imports nothing else of Lockstep.
package prose

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Number has commas between its thousands.
func Number(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Plural is such as "1 unit" and "1200 units".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Count is [Plural] with the commas of [Number].
func Count(n int, noun string) string {
	return strings.Replace(Plural(n, noun), fmt.Sprint(n), Number(n), 1)
}

// Sentence ends a message, and gives it a capital unless it may start with a name.
func Sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if strings.Contains(" the there that this no only it its more ", " "+first+" ") {
		text = Capital(text)
	}
	if last, _ := utf8.DecodeLastRuneInString(text); unicode.IsLetter(last) || unicode.IsDigit(last) || last == '`' {
		text += "."
	}
	return text
}

// Abridged ends a long list of sentences with a count of the rest.
func Abridged(lines []string, limit int) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(lines[:limit:limit], "And "+Number(len(lines)-limit)+" more")
}

// First keeps up to limit items, and adds one that counts the rest.
func First(items []string, limit int) []string {
	if len(items) <= limit {
		return items
	}
	return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
}

// Names lists up to limit names, and counts the rest.
func Names(names []string, limit int) string {
	if more := len(names) - limit; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), more)
	}
	return strings.Join(names, ", ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord can be pasted into a shell, whatever it holds.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Capital puts a first letter of ASCII in upper case.
func Capital(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
