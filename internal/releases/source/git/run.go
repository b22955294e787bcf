package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/procgroup"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
)

// docs/reference/release-limits.md states these limits.
const (
	commandTimeout = 5 * time.Minute
	maxFetched     = 256 << 20
	maxOutput      = cache.MaxTreeBytes + 16<<20
)

var (
	errSlow       = errors.New("git has not finished within the limit of 5 minutes; check the network")
	errLargeFetch = fmt.Errorf("its download passes the limit of %d MiB; publish the source by itself", maxFetched>>20)
)

// ofCallersRepository are set for a Git hook, and would have git work on the repository that runs it.
var ofCallersRepository = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_QUARANTINE_PATH"}

func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(ofCallersRepository, name)
	})
	// ssh puts each question to a program that declines, whichever command the user runs it by.
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force", "LC_ALL=C")
	if os.Getenv("GIT_ALLOW_PROTOCOL") == "" {
		env = append(env, "GIT_ALLOW_PROTOCOL="+strings.Join(protocols, ":"))
	}
	return env
}

// A clone is a bare repository in a scratch folder. Nothing is checked out, so no filter or hook has a part.
type clone struct {
	dir, url string
	access   Access
	env      []string
}

// settings keeps the password out of the arguments, and gives it only to the repository's own server.
func (c clone) settings() (options, env []string) {
	a := c.access
	for name, value := range map[string]string{"GIT_SSL_CAINFO": a.CAFile, "GIT_SSL_CERT": a.CertFile, "GIT_SSL_KEY": a.KeyFile} {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	if a.Insecure {
		env = append(env, "GIT_SSL_NO_VERIFY=true")
	}
	if u, err := url.Parse(c.url); err == nil && a.Password != "" {
		const helper = `!f() { printf 'username=%s\npassword=%s\n' "$LOCKSTEP_GIT_USER" "$LOCKSTEP_GIT_PASSWORD"; }; f`
		// The empty helper drops the user's, which would store the password.
		options = []string{"-c", "credential.helper=", "-c", "credential." + u.Scheme + "://" + u.Host + ".helper=" + helper}
		env = append(env, "LOCKSTEP_GIT_USER="+a.Username, "LOCKSTEP_GIT_PASSWORD="+a.Password)
	}
	return options, env
}

func (c clone) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errSlow)
	defer cancel()
	options, env := c.settings()
	options = append(options, "--git-dir", c.dir, "-c", "core.hooksPath="+os.DevNull, "-c", "gc.auto=0", "-c", "maintenance.auto=false",
		"-c", "fetch.unpackLimit=1")
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	stdout, stderr := &boundedBuffer{limit: maxOutput}, &boundedBuffer{limit: 64 << 10}
	cmd.Env, cmd.WaitDelay = slices.Concat(environment(), env, c.env), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), stdout, stderr
	err := procgroup.Run(cmd)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case stdout.full:
		return nil, cache.ErrLargeTree
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("the git program is not on the PATH; install it")
	// A credential cache or a shared ssh connection may outlive git, with its output open.
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, &failure{c.explain(string(stderr.data))}
	}
	return stdout.data, nil
}

// A failure is git's own.
type failure struct{ message string }

func (f *failure) Error() string {
	return fmt.Sprintf("git says %.500q; check the address, and that git can read it without asking for anything", f.message)
}

func (c clone) explain(stderr string) string {
	stderr = download.WithoutCredentials(stderr)
	if u, err := url.Parse(c.url); err == nil {
		if password, _ := u.User.Password(); password != "" {
			stderr = strings.ReplaceAll(stderr, password, "…")
		}
	}
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(stderr, c.dir, "")) {
		if line = strings.TrimSpace(line); line != "" && !strings.Contains(line, "askpass") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

// fetch stops git when it has written too much, for which it has no setting.
func (c clone) fetch(ctx context.Context, shallow bool, refspecs ...string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for ticks := time.Tick(100 * time.Millisecond); c.size() <= maxFetched; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
		stop(errLargeFetch)
	}()
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	if shallow {
		args = append(args, "--depth=1")
	}
	_, err := c.run(ctx, nil, slices.Concat(args, []string{"--", c.url}, refspecs)...)
	return err
}

func (c clone) size() (total int64) {
	// Files come and go meanwhile.
	_ = filepath.WalkDir(c.dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

type boundedBuffer struct {
	data  []byte
	limit int
	full  bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.full = b.full || len(b.data)+len(p) > b.limit
	if !b.full {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}
