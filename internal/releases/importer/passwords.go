package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var passwordKey = regexp.MustCompile(`(?i)(password|passwd|token|(api|secret|private|access)[-_]?key|client[-_]?secret)$`)

// notePasswords lists what the tool's files have in the clear under a password's name, since the stack file gets a copy.
func (p *Platform) notePasswords(at Origin, options map[string]any) {
	var walk func(key string, value tree)
	walk = func(key string, value tree) {
		switch value := value.(type) {
		case map[string]any:
			for _, inner := range slices.Sorted(maps.Keys(value)) {
				walk(inner, value[inner])
			}
		case []any:
			for _, item := range value {
				walk(key, item)
			}
		case string:
			if passwordKey.MatchString(key) && !slices.Contains([]string{"", "true", "false"}, value) && !strings.Contains(value, "${") {
				p.Leave(at, "the value of %.80s is copied into the stack file; if it is a secret, move it to a SOPS file before you commit", key)
			}
		}
	}
	walk("", options["values"])
	walk("", options["substitute"])
	for _, option := range []string{"set", "setString"} {
		assignments, _ := options[option].([]any)
		for _, entry := range assignments {
			text, _ := entry.(string)
			key, value, _ := strings.Cut(text, "=")
			walk(key, value)
		}
	}
}
