package yaml

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

var variables = regexp.MustCompile(`\$\{.*\}`)

// Check is [CheckIdentity] and [CheckStrings]. If v has variables that are yet to be filled in, it
// spares them: "${DOMAIN/./-}" is no name, nor "${KEY}" base64, but what they stand for may be.
func Check(v *textfile.Value, unfilled bool) []textfile.Fault {
	return slices.Concat(CheckIdentity(Identifiable(v, unfilled)), slices.DeleteFunc(CheckStrings(v), func(f textfile.Fault) bool {
		field, key, _ := strings.Cut(f.Field, ".")
		return unfilled && variables.MatchString(v.Str(field, key))
	}))
}

// Identifiable returns v or, if it is unfilled, a copy with a plain word for each variable in its identity.
func Identifiable(v *textfile.Value, unfilled bool) *textfile.Value {
	if !unfilled {
		return v
	}
	plain := *v
	plain.Items = slices.Clone(v.Items)
	if metadata := plain.At("metadata"); metadata != nil {
		metadata.Items = slices.Clone(metadata.Items)
	}
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "generateName"}, {"metadata", "namespace"}} {
		if m := plain.At(path...); m != nil {
			m.Text = variables.ReplaceAllString(m.Text, "x")
		}
	}
	return &plain
}
