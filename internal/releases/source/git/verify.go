package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
)

// Signers names the files of the keys by one of which a commit or a tag must be signed. They are read at each use.
// With neither, nothing need be signed.
type Signers struct {
	// AllowedSignersFile has SSH keys, in the format of ssh-keygen. Keyring has PGP keys, armored or not.
	AllowedSignersFile, Keyring string
}

const (
	pgpSignature = "-----BEGIN PGP SIGNATURE-----"
	sshSignature = "-----BEGIN SSH SIGNATURE-----"
	pgpKeys      = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
)

// A signed object is a commit or a tag, taken apart.
type signed struct{ kind, id, payload, signature string }

// verify asks for a signature on the commit or, with tags, on its highest one. A signed commit would not do there:
// whoever can push could give an old one a new version.
func (m *Mirror) verify(ctx context.Context, commit string) error {
	if m.Signers == (Signers{}) {
		return nil
	}
	s, name := signed{kind: "commit", id: commit}, "the commit"
	v, tagged := m.versionAt(commit)
	switch {
	case tagged && v.object == commit:
		return fmt.Errorf(`the tag %s is not signed; make tags with "git tag --sign"`, v.tag)
	case tagged:
		s, name = signed{kind: "tag", id: v.object}, "the tag "+v.tag
	case m.Tags != nil:
		return errors.New("the commit's tag is gone, and its signature with it; push the tag again")
	}
	raw, err := obtaining(ctx, m, commit, func() ([]byte, error) { return m.local().run(ctx, nil, "cat-file", s.kind, s.id) })
	if err != nil {
		return err
	}
	s.split(string(raw))
	switch {
	case s.signature == "":
		return fmt.Errorf("%s is not signed; push one that is, by an allowed key", name)
	case tagged && !strings.HasPrefix(s.payload, "object "+commit+"\ntype commit\ntag "+v.tag+"\n"):
		return fmt.Errorf("%s was signed under another name, or for something else; make it anew", name)
	case strings.HasPrefix(s.signature, pgpSignature) && m.Signers.Keyring != "":
		err = s.verifyPGP(m.Signers.Keyring)
	case strings.HasPrefix(s.signature, sshSignature) && m.Signers.AllowedSignersFile != "":
		err = m.verifySSH(ctx, s)
	default:
		err = errors.New("no key of its kind is allowed")
	}
	if err != nil && !outage.Is(err) {
		return fmt.Errorf("%s is not signed by an allowed key (%w); push one that is, or allow its key", name, err)
	}
	return err
}

// split finds a tag's signature at its end, and a commit's among its headers.
func (s *signed) split(raw string) {
	if s.kind == "tag" {
		if i := strings.LastIndex(raw, "\n-----BEGIN "); i >= 0 {
			s.payload, s.signature = raw[:i+1], raw[i+1:]
		}
		return
	}
	own := map[int]string{40: "gpgsig", 64: "gpgsig-sha256"}[len(s.id)]
	headers, message, _ := strings.Cut(raw, "\n\n")
	var payload, signature strings.Builder
	var header string
	for line := range strings.Lines(headers + "\n") {
		key, value, _ := strings.Cut(line, " ")
		if key != "" {
			header = key
		}
		if header == own {
			signature.WriteString(value)
		} else if header != "gpgsig" && header != "gpgsig-sha256" {
			payload.WriteString(line)
		}
	}
	s.payload, s.signature = payload.String()+"\n"+message, signature.String()
}

func (s signed) verifyPGP(file string) error {
	data, err := readKeys(file)
	if err != nil {
		return outage.Mark(err)
	}
	keys, err := parseKeyring(file, data)
	if err != nil {
		return outage.Mark(err)
	}
	_, err = openpgp.CheckArmoredDetachedSignature(keys, strings.NewReader(s.payload), strings.NewReader(s.signature), nil)
	return err
}

// parseKeyring takes armored blocks one after another, as they are when several people's files are joined.
func parseKeyring(file string, data []byte) (keys openpgp.EntityList, err error) {
	blocks := strings.Split(string(textfile.UTF8(data)), pgpKeys)[1:]
	if len(blocks) == 0 {
		keys, err = openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	for i := 0; i < len(blocks) && err == nil; i++ {
		var more openpgp.EntityList
		more, err = openpgp.ReadArmoredKeyRing(strings.NewReader(pgpKeys + blocks[i]))
		keys = append(keys, more...)
	}
	if err != nil || len(keys) == 0 {
		return nil, fmt.Errorf(`%s is not a PGP keyring; write one with "gpg --export"`, file)
	}
	return keys, nil
}

// verifySSH leaves it to ssh-keygen, which knows certificates and the options of an allowed signer.
func (m *Mirror) verifySSH(ctx context.Context, s signed) error {
	signers, err := m.private("allowed_signers", m.Signers.AllowedSignersFile)
	if err != nil {
		return outage.Mark(err)
	}
	// Should git find another signature in the object, the user's own keyrings must not vouch for it.
	_, err = m.local().run(ctx, nil, "-c", "gpg.ssh.allowedSignersFile="+signers, "-c", "gpg.minTrustLevel=fully",
		"-c", "gpg.openpgp.program="+os.DevNull, "-c", "gpg.x509.program="+os.DevNull, "-c", "gpg.ssh.program=ssh-keygen",
		"verify-"+s.kind, s.id)
	if says(err, "cannot run", "cannot spawn") {
		return outage.Mark(errors.New("the ssh-keygen program, which checks SSH signatures, is not on the PATH; install it"))
	} else if failed, ok := errors.AsType[*failure](err); ok {
		return fmt.Errorf("git says %.300q", failed.message)
	}
	return err
}

func checkAllowedSigners(file string, data []byte) error {
	keys := 0
	for i, line := range strings.Split(string(textfile.UTF8(data)), "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(strings.Join(fields[1:], " "))); err != nil {
			return fmt.Errorf("%s:%d: this is not an allowed signer; write an email address, and then the public key", file, i+1)
		}
		keys++
	}
	if keys == 0 {
		return fmt.Errorf("%s lists no signer; write an email address and a public key on each line", file)
	}
	return nil
}
