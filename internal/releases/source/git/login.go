package git

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/lockstep-fleet/lockstep/internal/prose"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

// maxKeyFile is for each file of keys or certificates.
const maxKeyFile = 4 << 20

// SSH names files that take the place of the user's own. They are read at each use.
type SSH struct{ KeyFile, KnownHostsFile string }

// A server is where a URL leads.
type server struct{ scheme, host string }

func serverOf(address string) server {
	if !strings.Contains(address, "://") {
		host, _, _ := strings.Cut(address, ":")
		return server{"ssh", strings.ToLower(host[strings.LastIndex(host, "@")+1:])}
	}
	u, err := url.Parse(address)
	if err != nil {
		return server{}
	}
	usualPort := map[string]string{"http": ":80", "https": ":443", "ssh": ":22"}[u.Scheme]
	return server{u.Scheme, strings.TrimSuffix(strings.ToLower(u.Host), usualPort)}
}

// remote returns a clone that can reach a URL. It has the mirror's credentials only if that is on the mirror's own server.
func (m *Mirror) remote(ctx context.Context, dir, address string) (c clone, err error) {
	c = clone{dir: dir, url: address, access: Access{CAFile: m.Address.Access.CAFile}}
	to := serverOf(address)
	own := to == serverOf(m.Address.URL)
	switch to.scheme {
	case "ssh":
		c.env, err = m.sshSettings(own)
	case "http", "https":
		c.env = []string{"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=60"}
		if own && m.Credentials != nil {
			c.access.Username, c.access.Password, err = m.Credentials(ctx)
		}
	}
	if err != nil {
		return c, outage.Mark(fmt.Errorf("cannot log in to %s: %w", shown(address), err))
	}
	return c, nil
}

func (m *Mirror) sshSettings(own bool) (env []string, _ error) {
	options := []string{"BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=30", "ServerAliveInterval=20"}
	if m.SSH.KnownHostsFile != "" {
		path, err := m.private("known_hosts", m.SSH.KnownHostsFile)
		if err != nil {
			return nil, err
		}
		options = append(options, "UserKnownHostsFile="+sshPath(path), "GlobalKnownHostsFile=none", "UpdateHostKeys=no", "CheckHostIP=no")
	}
	if m.SSH.KeyFile != "" && own {
		path, err := m.private("ssh_key", m.SSH.KeyFile)
		if err != nil {
			return nil, err
		}
		options = append(options, "IdentityFile="+sshPath(path), "IdentitiesOnly=yes")
	}
	command := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh")
	for _, option := range options {
		command += " -o " + prose.ShellWord(option)
	}
	return []string{"GIT_SSH_COMMAND=" + command, "GIT_SSH_VARIANT=ssh"}, nil
}

func sshPath(path string) string {
	return `"` + strings.NewReplacer("%", "%%", `"`, `\"`).Replace(filepath.ToSlash(path)) + `"`
}

// private copies a file into the mirror's folder. ssh refuses a key that others can read, as they can a mounted
// Secret's, and one that has carriage returns or lacks its last newline.
func (m *Mirror) private(name, file string) (string, error) {
	text, err := readKeys(file)
	if err != nil {
		return "", err
	}
	text = append(bytes.ReplaceAll(bytes.TrimSpace(textfile.UTF8(text)), []byte("\r"), nil), '\n')
	path := filepath.Join(m.Dir, name)
	if kept, _ := os.ReadFile(path); bytes.Equal(kept, text) {
		return path, nil
	}
	return path, wholefile.WriteBytes(path, text, 0o600)
}

func readKeys(file string) ([]byte, error) {
	data, err := wholefile.Read(file, maxKeyFile)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", file, textfile.WithoutPath(err))
	case len(data) > maxKeyFile:
		return nil, fmt.Errorf("%s passes the limit of %d MiB; check that it is the right file", file, maxKeyFile>>20)
	case len(bytes.TrimSpace(textfile.UTF8(data))) == 0:
		return nil, fmt.Errorf("%s is empty; check that it is the right file", file)
	}
	return data, nil
}

// Check finds the faults of the mirror's files of keys and certificates. It sends no request.
func (m *Mirror) Check() error {
	return errors.Join(
		checkFile(m.SSH.KeyFile, checkPrivateKey),
		checkFile(m.SSH.KnownHostsFile, func(_ string, _ []byte) error { return nil }),
		checkFile(m.Address.Access.CAFile, checkCertificates),
		checkFile(m.Signers.AllowedSignersFile, checkAllowedSigners),
		checkFile(m.Signers.Keyring, func(file string, data []byte) error {
			_, err := parseKeyring(file, data)
			return err
		}))
}

func checkFile(file string, check func(file string, data []byte) error) error {
	if file == "" {
		return nil
	}
	data, err := readKeys(file)
	if err != nil {
		return err
	}
	return check(file, data)
}

func checkPrivateKey(file string, data []byte) error {
	_, err := ssh.ParseRawPrivateKey(textfile.UTF8(data))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return fmt.Errorf(`the key in %s has a passphrase; remove that with "ssh-keygen -p"`, file)
	} else if err != nil {
		return fmt.Errorf(`%s holds no SSH private key; give the file that "ssh-keygen" wrote, not the one that ends in .pub`, file)
	}
	return nil
}

func checkCertificates(file string, data []byte) error {
	if !x509.NewCertPool().AppendCertsFromPEM(data) {
		return fmt.Errorf("%s holds no certificate; give a PEM file", file)
	}
	return nil
}
