package kustomize

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/redact"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Kustomize's errors are nested prose, with objects and patches quoted in full.
var (
	// enteringFolder is the layer added for each base on the way to the cause.
	enteringFolder = regexp.MustCompile(
		`(?:recursed accumulation of path|recursed merging from path|couldn't make target for path) '([^']*)': `)
	layers = regexp.MustCompile(`^(?:(?:accumulating (?:resources|components)|accumulateDirectory|json): )+`)

	// generated picks the object's name out of a generator's dump.
	generated = regexp.MustCompile(`(?s)merging from generator .*Kind:"(\w+)".*, Name:"([\w.-]+)", Namespace:"[\w-]*"\}`)

	// dumps match from the first opening to the last closing, since a dump may
	// itself hold any character.
	dumps = regexp.MustCompile("(?s)`.*`|\\{.*\\}|map\\[.*\\]|\\[patch: .*\\]|\\[\\d+(?: \\d+)+\\]|`.*|\\{.*")
	// quoted matches a Go string, which is a dump if it has a space or an escape.
	quoted      = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	credentials = regexp.MustCompile(`://[^/@\s]*@`)
)

// refuseBuild turns Kustomize's error into a fault of the innermost
// kustomization that it names.
func (k *buildFiles) refuseBuild(err error) {
	message, dir := err.Error(), k.root
	const component = "accumulateDirectory: "
	for {
		_, inner, found := strings.Cut(message, component)
		unquoted, err := strconv.Unquote(strings.TrimRight(inner, "'"))
		if !found || err != nil {
			break
		}
		message = unquoted
	}
	if all := enteringFolder.FindAllStringSubmatchIndex(message, -1); all != nil {
		last := all[len(all)-1]
		dir, message = message[last[2]:last[3]], message[last[1]:]
	}
	if strings.Contains(message, "already registered id") && k.refuseRepeats(message) {
		return
	}
	file := cmp.Or(k.kustomizationIn(dir), dir)
	k.result.Refuse(k.typed(file), "", textfile.Faultf(0, "Kustomize cannot build it: %s; correct the kustomization or the file that it names",
		k.explain(message)))
}

// refuseRepeats names both places of the object that Kustomize met twice.
func (k *buildFiles) refuseRepeats(message string) bool {
	var suspects yaml.Result
	for _, path := range slices.Sorted(maps.Keys(k.written)) {
		for _, w := range k.written[path] {
			if strings.Contains(message, " "+w.Kind+".") && strings.Contains(message, "/"+w.Name+".") {
				suspects.Objects = append(suspects.Objects, w.Object)
			}
		}
	}
	suspects.DropRepeats()
	k.result.Faults = append(k.result.Faults, suspects.Faults...)
	return len(suspects.Faults) > 0
}

// explain keeps the prose of a message. Two independent filters guard secret
// values: all that looks like a dump goes, and so does each value that was read.
func (k *buildFiles) explain(message string) string {
	if strings.Contains(message, "external plugins disabled") {
		return "it uses a plugin or a function, which Lockstep does not run"
	}
	message = strings.ReplaceAll(message, k.root+string(filepath.Separator), "")
	message = strings.ReplaceAll(message, k.root, k.dir)
	message = generated.ReplaceAllString(message, "the generated $1 $2")
	message = dumps.ReplaceAllString(message, withheld)
	message = quoted.ReplaceAllStringFunc(message, func(s string) string {
		if strings.ContainsAny(s, ` \`) {
			return withheld
		}
		return s
	})
	message = credentials.ReplaceAllString(message, "://")
	message = redact.New(slices.Collect(maps.Keys(k.secrets))...).Text(message)

	// What follows the first line is a dump, unless the first is only a heading.
	first, rest, _ := strings.Cut(message, "\n")
	if strings.HasPrefix(first, "Failed to read kustomization file") {
		first = strings.ReplaceAll(rest, "\n", ", ")
	}
	first = strings.TrimSuffix(first, ": node contents:")
	return strings.TrimRight(layers.ReplaceAllString(first, ""), ":;. ")
}
