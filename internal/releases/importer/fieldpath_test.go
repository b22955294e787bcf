package importer

import (
	"strings"
	"testing"

	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
)

func TestFieldPaths(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		"/spec/replicas":                    "spec.replicas",
		"/webhooks/0/clientConfig/caBundle": "webhooks[0].clientConfig.caBundle",
		"/metadata/annotations/a.io~1b~01":  `metadata.annotations["a.io/b~1"]`,
		"/data/9000":                        "data.9000",
		"/":                                 "",
		"/0":                                "",
		"":                                  "",
		"spec/replicas":                     "",

		".webhooks[]?.clientConfig.caBundle": "webhooks[*].clientConfig.caBundle",
		`.data."tls.crt", .data["a|b,c"]`:    `data["tls.crt"], data["a|b,c"]`,
		`.spec.ports.[1] | .nodePort`:        "spec.ports[1].nodePort",
		".data[]":                            "data",
		`.a[] | select(.name == "x").env[]? | select(.name=="A" or .name == "B") | .value`: "a[x].env[A].value, a[x].env[B].value",
		`.a[] | select(.key == "x")`:  "",
		`.a[] | select(.name != "x")`: "",
		`.a[] | select(.name == "1")`: "",
		`.a | select(.name == "x")`:   "",
		`.a | .b, .c`:                 "",
		`.a, .b | .c`:                 "",
		`.a-b`:                        "",
		`.a["\(.b)"]`:                 "",
		`..|.a?`:                      "",
		`.[]`:                         "",
		`.`:                           "",
	} {
		got, err := PointerPath(written)
		if strings.HasPrefix(written, ".") {
			var paths []string
			paths, err = JQPaths(written)
			got = strings.Join(paths, ", ")
		}
		if _, malformed := object.ParsePaths(got); got != want || (err != nil) != (want == "") || malformed != nil {
			t.Errorf("%s gives %q (%v, %v), want %q", written, got, err, malformed, want)
		}
	}
}
