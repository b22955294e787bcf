package sops

import (
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/redact"
)

// A decrypter walks a file's documents once, and writes their plain form.
//
// SOPS encrypts each scalar with the file's data key, bound to the keys above
// it. The MAC is a SHA-512 of the plain scalars of all documents in order,
// without comments, and is itself encrypted, bound to the time of the last change.
type decrypter struct {
	key              cipher.Block
	encrypted        rule
	macOnlyEncrypted bool

	mac     hash.Hash
	out     writer
	strings []string
}

func newDecrypter(key cipher.Block, encrypted rule, macOnlyEncrypted bool) *decrypter {
	d := &decrypter{key: key, encrypted: encrypted, macOnlyEncrypted: macOnlyEncrypted, mac: sha512.New()}
	if macOnlyEncrypted {
		// The format sets the two kinds of MAC apart by this prefix.
		prefix := sha256.Sum256([]byte("sops"))
		d.mac.Write(prefix[:])
	}
	return d
}

func (d *decrypter) node(n *yaml.Node, path []string) error {
	switch n.Kind {
	case yaml.MappingNode:
		d.out.token("{")
		for pair := range slices.Chunk(n.Content, 2) {
			if pair[0].Kind != yaml.ScalarNode {
				return errorAt(pair[0].Line, "SOPS writes no key of this form; restore the file")
			}
			d.out.key(pair[0])
			if err := d.node(pair[1], append(path, pair[0].Value)); err != nil {
				return err
			}
		}
		d.out.end('}')
	case yaml.SequenceNode:
		d.out.token("[")
		for _, item := range n.Content {
			d.out.line = item.Line
			if err := d.node(item, path); err != nil {
				return err
			}
		}
		d.out.end(']')
	case yaml.ScalarNode:
		return d.scalar(n, path)
	default:
		return errorAt(n.Line, `SOPS writes no aliases; restore the file, and change it with "sops edit"`)
	}
	return nil
}

func (d *decrypter) scalar(n *yaml.Node, path []string) error {
	var value any
	if n.Decode(&value) != nil {
		return errorAt(n.Line, "this value does not fit its tag; restore the file")
	}
	// SOPS leaves null and the empty string as they are.
	encrypted := value != nil && value != "" && d.encrypted(path, n)
	if encrypted {
		if !strings.HasPrefix(n.Value, ciphertextStart) {
			return errorAt(n.Line, `this value should be encrypted, and is not; remove it, and add it with "sops edit"`)
		}
		var ok bool
		if value, ok = open(d.key, n.Value, strings.Join(path, ":")+":"); !ok {
			return errorAt(n.Line,
				`this encrypted value is damaged, or was moved from another key or file; restore the file, and change it with "sops edit"`)
		}
		if _, isComment := value.(comment); isComment {
			if d.out.awaitsValue() {
				return errorAt(n.Line, "an encrypted comment stands in place of a value; restore the file")
			}
			return nil
		}
		d.strings = append(d.strings, redact.At(path, value))
		if _, isText := value.(string); d.key == nil && !isText {
			d.strings = append(d.strings, confine.Unknown+fingerprint(n.Value))
		}
	}
	if encrypted || !d.macOnlyEncrypted {
		d.mac.Write([]byte(canonical(value)))
	}
	d.out.scalar(value)
	return nil
}

func (d *decrypter) verify(meta *metadata) error {
	modified, err := time.Parse(time.RFC3339, meta.LastModified)
	want, ok := open(d.key, meta.MAC, modified.Format(time.RFC3339))
	if err != nil || !ok {
		return errors.New("the mac or lastmodified in the sops metadata is damaged; restore the file")
	}
	if subtle.ConstantTimeCompare([]byte(canonical(want)), fmt.Appendf(nil, "%X", d.mac.Sum(nil))) != 1 {
		return errors.New(`it was changed after SOPS encrypted it (the MAC does not match); restore it, and change it with "sops edit"`)
	}
	return nil
}
