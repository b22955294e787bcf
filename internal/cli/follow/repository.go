package follow

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
)

// repositoryFlags say what to follow in a repository, and how to reach it.
type repositoryFlags struct {
	flags                          *pflag.FlagSet
	branch, tags, username, caFile string
	token                          secretFlag
	ssh                            git.SSH
	signers                        git.Signers
}

func (f *repositoryFlags) add(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringVar(&f.branch, "branch", "main", "the branch to follow")
	flags.StringVar(&f.tags, "tags", "", "follow the highest tag in a range of versions, such as 1.x, in place of a branch")
	f.token.add(flags, "token-file", "LOCKSTEP_GIT_TOKEN", "the token or password for HTTPS")
	flags.StringVar(&f.username, "username", "x-access-token", "the user whose token it is")
	flags.StringVar(&f.caFile, "ca-file", "", "file of the authorities that vouch for the Git server's certificate")
	flags.StringVar(&f.ssh.KeyFile, "ssh-key-file", "", "file of the private key for SSH")
	flags.StringVar(&f.ssh.KnownHostsFile, "known-hosts-file", "", "file of the SSH servers' keys (default: ssh's own)")
	flags.StringVar(&f.signers.AllowedSignersFile, "allowed-signers-file", "", "apply only what is signed by an SSH key in this file")
	flags.StringVar(&f.signers.Keyring, "keyring", "", "apply only what is signed by a PGP key in this file")
}

func (f *repositoryFlags) mirror(url, dir string) (_ *git.Mirror, err error) {
	// An unset variable in a script must not turn a safeguard off.
	for _, name := range []string{"branch", "tags", "allowed-signers-file", "keyring"} {
		if flag := f.flags.Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return nil, fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	for _, name := range []string{"ssh-key-file", "known-hosts-file", "ca-file", "allowed-signers-file", "keyring"} {
		if value := f.flags.Lookup(name).Value.String(); strings.Contains(value, "-----BEGIN") {
			return nil, fmt.Errorf("--%s takes a file's name, and was given its content", name)
		}
	}
	if info, err := os.Stat(url); err == nil && info.IsDir() {
		path, _ := filepath.Abs(url)
		url = "file://" + filepath.ToSlash(path)
	} else if !strings.ContainsAny(url, ":@") {
		return nil, fmt.Errorf("%.200q is neither a folder nor a URL; give a folder, https://…, ssh://… or USER@HOST:PATH", url)
	}
	m := &git.Mirror{Dir: dir, SSH: f.ssh, Signers: f.signers}
	if m.Address, err = git.Parse(url, f.branch, ""); err != nil {
		return nil, err
	} else if m.Address.Path != "" {
		return nil, errors.New("the URL has a path after //; name the stack's file with --stack")
	}
	m.Address.Access.CAFile = f.caFile
	if f.tags != "" && f.flags.Changed("branch") {
		return nil, errors.New("give either --branch or --tags")
	} else if f.tags != "" {
		m.Address.Ref = ""
		if m.Tags, err = semver.NewConstraint(f.tags); err != nil {
			return nil, fmt.Errorf(`--tags takes a range of versions, such as 1.x or ">=1.2.0 <2", and %.80q is not one`, f.tags)
		}
	}
	if f.token.given() {
		m.Credentials = f.credentials
		if _, _, err := f.credentials(context.Background()); err != nil {
			return nil, err
		}
	}
	return m, m.Check()
}

func (f *repositoryFlags) credentials(context.Context) (username, password string, _ error) {
	token, err := f.token.read()
	if strings.ContainsFunc(f.username+token, unicode.IsControl) {
		return "", "", errors.New("the Git token or its user has several lines, or a control character; give only the token, in UTF-8")
	}
	return f.username, token, err
}
