// Package sops reads YAML and JSON files that SOPS encrypted. SOPS's library recovers
// a file's data key: here from age keys and Shamir's shares, and in package
// keyservice from the other kinds of key.
//
// The values are decrypted here. The library's tree has no line numbers, and the package that holds it links every
// cloud's SDK and, as it is initialized, connects to the databases in /etc/sops/audit.yaml or ends the process.
//
// It may import SOPS's packages age and shamir and a YAML parser, and of Lockstep only confine, redact and
// textfile. By itself it starts no program, writes no file and uses no network.
package sops

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

func errorAt(line int, format string, args ...any) error {
	return textfile.Faults{textfile.Faultf(line, format, args...)}
}

// Decrypt verifies and decrypts text, which is UTF-8, with the keys that [WithKeys] gave ctx, or else with
// the age keys of the environment. The name is only for errors, which are [textfile.Faults] and never hold a value or a key.
//
// The result is YAML in flow style, without comments or SOPS's metadata, and
// with each key on the line that it has in text. The secrets are the values
// that were encrypted, each listed once, as [redact.At] gives them.
func Decrypt(ctx context.Context, name string, text []byte) (plainYAML []byte, secrets []string, err error) {
	plainYAML, secrets, err = decrypt(ctx, text)
	if err != nil {
		return nil, nil, faultsIn(name, err)
	}
	return plainYAML, secrets, nil
}

func faultsIn(name string, err error) textfile.Faults {
	faults, placed := errors.AsType[textfile.Faults](err)
	if !placed {
		faults = textfile.Faults{{Cause: err.Error()}}
	}
	return faults.In(name)
}

func decrypt(ctx context.Context, text []byte) ([]byte, []string, error) {
	documents, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	d, err := decryptDocuments(ctx, documents)
	if err != nil {
		return nil, nil, err
	}
	return append(d.out.text, '\n'), d.secrets(), nil
}

func (d *decrypter) secrets() []string {
	return slices.Compact(slices.Sorted(slices.Values(d.strings)))
}

// decryptDocuments verifies the documents, and takes their metadata out.
func decryptDocuments(ctx context.Context, documents []*yaml.Node) (*decrypter, error) {
	if i := slices.IndexFunc(documents, forOperator); i >= 0 {
		kind := member(documents[i], "kind")
		return nil, errorAt(kind.Line, "a %s is for its operator to decrypt; keep it in a file of its own", kind.Value)
	}
	meta, err := takeMetadata(documents)
	if err != nil {
		return nil, err
	}
	rule, err := meta.rule()
	if err != nil {
		return nil, err
	}
	key, err := meta.cipher(ctx)
	if err != nil {
		return nil, err
	}
	d := newDecrypter(key, rule, meta.MACOnlyEncrypted)
	for _, root := range documents {
		if len(root.Content) == 0 {
			continue
		}
		d.out.startDocument(root.Line)
		if err := d.node(root, nil); err != nil {
			return nil, err
		}
	}
	if key == nil {
		return d, nil
	}
	return d, d.verify(meta)
}

// cipher is nil in a confined process, which gets a stand-in for each value.
func (m *metadata) cipher(ctx context.Context) (cipher.Block, error) {
	keys, threshold, err := m.keys()
	if err != nil || confine.Active() {
		return nil, err
	}
	dataKey, err := keyringOf(ctx).dataKey(ctx, keys, threshold)
	if err != nil {
		return nil, err
	}
	return aes.NewCipher(dataKey)
}

var errFormat = errors.New(`it is encrypted with SOPS, but is not YAML or JSON that holds keys and values; ` +
	`restore it if it is damaged, or encrypt it again with "sops encrypt --output-type yaml"`)

// parse returns the mapping at the root of each document that is not empty.
func parse(text []byte) ([]*yaml.Node, error) {
	documents, err := textfile.Parse("", text)
	if err != nil {
		return nil, errFormat
	}
	var roots []*yaml.Node
	for _, d := range documents {
		if d.Root.Kind != yaml.MappingNode {
			return nil, errFormat
		}
		roots = append(roots, d.Root)
	}
	return roots, nil
}

// member returns the value of a key, or a node of no kind.
func member(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return new(yaml.Node)
}
