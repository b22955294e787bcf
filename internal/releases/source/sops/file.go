package sops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	dotenvMAC = regexp.MustCompile(`(?m)^sops_mac=ENC\[`)
	// flatStep is how the dotenv format spells a step into the metadata.
	flatStep = regexp.MustCompile(`__(map|list)_`)
)

// DecryptFile is [Decrypt] for a file that is taken byte for byte, so it gives what "sops decrypt" prints. It also reads the
// dotenv format. The extension of savedAs tells a JSON file from a binary one, which SOPS wraps in JSON.
func DecryptFile(ctx context.Context, name, savedAs string, text []byte) (plain []byte, secrets []string, err error) {
	if plain, secrets, err = decryptFile(ctx, savedAs, text); err != nil {
		return nil, nil, faultsIn(name, err)
	}
	return plain, secrets, nil
}

func decryptFile(ctx context.Context, savedAs string, text []byte) (plain []byte, secrets []string, _ error) {
	isDotenv, read := dotenvMAC.Match(text), parse
	if isDotenv {
		read = parseDotenv
	}
	documents, err := read(text)
	if err != nil {
		return nil, nil, err
	}
	d, err := decryptDocuments(ctx, documents)
	if err != nil {
		return nil, nil, err
	}
	root, extension := documents[0], path.Ext(savedAs)
	switch {
	case isDotenv:
		plain = d.dotenv(text)
	case !json.Valid(text):
		plain, err = d.blockYAML(text)
	case extension != ".json" && extension != ".dockerconfigjson" && len(root.Content) == 2 && member(root, "data").Kind == yaml.ScalarNode:
		plain = []byte(canonical(d.value(root.Content[1], []string{"data"})))
	default:
		var indented bytes.Buffer
		err = json.Indent(&indented, append(d.appendJSON(nil, root, nil), '\n'), "", "\t")
		plain = indented.Bytes()
	}
	if err != nil {
		return nil, nil, errFormat
	}
	return plain, d.secrets(), nil
}

// value returns a scalar of a file that has been verified.
func (d *decrypter) value(n *yaml.Node, path []string) (value any) {
	if plain, encrypted := open(d.key, n.Value, strings.Join(path, ":")+":"); encrypted {
		return plain
	}
	_ = n.Decode(&value) // It has been decoded before.
	return value
}

// comments decrypts those at a node. A parser may give one to a node that is deeper than the mapping that it is bound to.
func (d *decrypter) comments(text string, path []string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		for depth := len(path); depth >= 0; depth-- {
			if plain, ok := open(d.key, strings.TrimPrefix(line, "#"), strings.Join(path[:depth], ":")+":"); ok {
				lines[i] = fmt.Sprint("#", plain)
			}
		}
	}
	return strings.Join(lines, "\n")
}

func parseDotenv(text []byte) ([]*yaml.Node, error) {
	root, meta := &yaml.Node{Kind: yaml.MappingNode, Line: 1}, &yaml.Node{Kind: yaml.MappingNode}
	for i, line := range strings.Split(string(text), "\n") {
		key, value, assigns := strings.Cut(line, "=")
		scalar := &yaml.Node{Kind: yaml.ScalarNode, Value: strings.ReplaceAll(value, `\n`, "\n"), Line: i + 1}
		switch flat, isMetadata := strings.CutPrefix(key, metadataKey+"_"); {
		case line == "", line[0] == '#':
		case !assigns:
			return nil, errorAt(i+1, "SOPS writes no line of this form; restore the file")
		case isMetadata:
			unflatten(meta, flat, scalar)
		default:
			scalar.Tag = "!!str"
			root.Content = append(root.Content, keyNode(key), scalar)
		}
	}
	root.Content = append(root.Content, keyNode(metadataKey), meta)
	return []*yaml.Node{root}, nil
}

func keyNode(key string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}
}

// unflatten puts a value at a key such as age__list_0__map_enc. An item's Anchor has its index, as the lines may come in any order.
func unflatten(into *yaml.Node, key string, value *yaml.Node) {
	const maxDepth = 8
	kinds, steps := flatStep.FindAllString(key, maxDepth), flatStep.Split(key, maxDepth+1)
	for i, step := range steps {
		next := value
		if i < len(kinds) {
			next = &yaml.Node{Kind: map[string]yaml.Kind{"__map_": yaml.MappingNode, "__list_": yaml.SequenceNode}[kinds[i]], Line: value.Line}
		}
		if into.Kind == yaml.MappingNode {
			if member(into, step).IsZero() {
				into.Content = append(into.Content, keyNode(step), next)
			}
			into = member(into, step)
		} else if at := slices.IndexFunc(into.Content, func(item *yaml.Node) bool { return item.Anchor == step }); at >= 0 {
			into = into.Content[at]
		} else {
			next.Anchor = step
			into.Content, into = append(into.Content, next), next
		}
	}
}

func (d *decrypter) dotenv(text []byte) (plain []byte) {
	for line := range strings.SplitSeq(string(text), "\n") {
		switch key, value, _ := strings.Cut(line, "="); {
		case line == "", strings.HasPrefix(key, metadataKey+"_"):
		case line[0] == '#':
			plain = fmt.Appendln(plain, d.comments(line, nil))
		default:
			value = canonical(d.value(keyNode(value), []string{key}))
			plain = fmt.Appendf(plain, "%s=%s\n", key, strings.ReplaceAll(value, "\n", `\n`))
		}
	}
	return plain
}

// appendJSON keeps the order of keys.
func (d *decrypter) appendJSON(out []byte, n *yaml.Node, path []string) []byte {
	if n.Kind == yaml.ScalarNode {
		encoded, _ := json.Marshal(d.value(n, path)) // What has no JSON leaves a gap, which is then refused.
		return append(out, encoded...)
	}
	brackets, step := "[]", 1
	if n.Kind == yaml.MappingNode {
		brackets, step = "{}", 2
	}
	out = append(out, brackets[0])
	for i := 0; i < len(n.Content); i += step {
		inner := path
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == yaml.MappingNode {
			key, _ := json.Marshal(n.Content[i].Value)
			out, inner = append(append(out, key...), ':'), append(path, n.Content[i].Value)
		}
		out = d.appendJSON(out, n.Content[i+step-1], inner)
	}
	return append(out, brackets[1])
}

// blockYAML parses the text anew, for the comments of its documents.
func (d *decrypter) blockYAML(text []byte) ([]byte, error) {
	var out bytes.Buffer
	decoder, encoder := yaml.NewDecoder(bytes.NewReader(text)), yaml.NewEncoder(&out)
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			err = encoder.Close()
			return out.Bytes(), err
		} else if err != nil {
			return nil, err
		}
		root := document.Content[0]
		if at := slices.Index(root.Content, member(root, metadataKey)); at > 0 {
			// The file's last comments stand above the metadata.
			if at > 1 {
				root.Content[at-3].FootComment += root.Content[at-1].HeadComment
			}
			root.Content = slices.Delete(root.Content, at-1, at+1)
		}
		if err := d.reveal(&document, nil); err != nil {
			return nil, err
		}
		if err := encoder.Encode(&document); err != nil {
			return nil, err
		}
	}
}

// reveal decrypts a node in place.
func (d *decrypter) reveal(n *yaml.Node, path []string) error {
	head, beside, foot := d.comments(n.HeadComment, path), d.comments(n.LineComment, path), d.comments(n.FootComment, path)
	if n.Kind == yaml.ScalarNode {
		if err := n.Encode(d.value(n, path)); err != nil {
			return err
		}
	}
	n.HeadComment, n.LineComment, n.FootComment = head, beside, foot
	var kept []*yaml.Node
	var pending []string
	for i, child := range n.Content {
		inner := path
		if n.Kind == yaml.MappingNode {
			inner = append(slices.Clip(path), n.Content[i-i%2].Value)
		}
		if n.Kind == yaml.SequenceNode && child.Kind == yaml.ScalarNode {
			if text, isComment := d.value(child, path).(comment); isComment {
				pending = append(pending, "#"+string(text))
				continue
			}
		}
		if err := d.reveal(child, inner); err != nil {
			return err
		}
		kept = append(kept, child)
		// SOPS prints a comment that stood beside a value above its key.
		above := child
		if n.Kind == yaml.MappingNode {
			above = n.Content[i-i%2]
		}
		above.HeadComment = strings.Trim(above.HeadComment+"\n"+strings.Join(append(pending, child.LineComment), "\n"), "\n")
		child.LineComment, pending = "", nil
	}
	if len(kept) > 0 {
		kept[len(kept)-1].FootComment += strings.Join(pending, "\n")
	}
	n.Content = kept
	return nil
}
