package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/release"
)

const pollTimeout = time.Minute

var errSilent = errors.New("no answer came within a minute; check the network")

// A Mirror keeps up with one branch of a repository, or with its tags. It is safe for concurrent use. An error
// that is [outage.Is] is a failure to reach a server, and any other is about what is there.
type Mirror struct {
	// Address has the branch, if any, as its Ref.
	Address Address
	// Tags, if set, has the highest version in a range followed, in place of the branch.
	Tags *semver.Constraints
	// Dir is a folder of its own.
	Dir string
	// Credentials, if set, is asked before each request to the repository's own host over HTTP.
	Credentials func(context.Context) (username, password string, err error)
	SSH         SSH
	Signers     Signers

	// fetching is held to write to the repository, and guards the fields up to the gap.
	fetching sync.Mutex
	// head was found at the object tip. oversize is a tip that is too large to fetch.
	head          release.Commit
	tip, oversize string
	history       history

	// reading is shared by those from under whom no object may be dropped.
	reading sync.RWMutex

	// mutex guards the rest, and is never held while git runs.
	mutex    sync.Mutex
	versions []version
	// recent has the commits that were last checked out, the latest at the end.
	recent  []string
	folders map[string]*folder
}

// String says what it follows, without credentials.
func (m *Mirror) String() string {
	if m.Tags != nil {
		return m.Address.Shown() + ", tags " + m.Tags.String()
	}
	return m.Address.Shown() + ", branch " + m.Address.Ref
}

func (m *Mirror) local() clone { return clone{dir: filepath.Join(m.Dir, "mirror.git")} }

// Head returns the latest commit of the branch, or that of the highest tag. It fetches only if that has changed.
func (m *Mirror) Head(ctx context.Context) (release.Commit, error) {
	m.fetching.Lock()
	defer m.fetching.Unlock()
	c, err := m.remote(ctx, m.local().dir, m.Address.URL)
	if err != nil {
		return release.Commit{}, err
	}
	ref, tip, err := m.poll(ctx, c)
	if err != nil {
		return release.Commit{}, err
	}
	name := strings.SplitN(ref, "/", 3)[2]
	idle := tip == m.tip && name == m.head.Ref
	m.compact(ctx, idle)
	if idle {
		return m.head, nil
	}
	if err := m.update(ctx, c, ref, tip); err != nil {
		return release.Commit{}, err
	}
	// The ref may have moved since it was listed.
	fetched, err := os.ReadFile(filepath.Join(c.dir, "FETCH_HEAD"))
	if err != nil {
		return release.Commit{}, outage.Mark(err)
	}
	tip, _, _ = strings.Cut(string(fetched), "\t")
	commits, err := c.log(ctx, name, 1, []string{tip})
	if err != nil {
		return release.Commit{}, err
	} else if len(commits) == 0 {
		return release.Commit{}, fmt.Errorf("%s of %s is not a commit; delete it", ref, m.Address.Shown())
	}
	m.head, m.tip = commits[0], tip
	return m.head, nil
}

// poll returns the ref to follow, and the object that it is at.
func (m *Mirror) poll(ctx context.Context, c clone) (ref, tip string, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pollTimeout, errSilent)
	defer cancel()
	ref = "refs/heads/" + m.Address.Ref
	args := []string{"ls-remote", "--heads", "--", c.url, ref}
	if m.Tags != nil {
		args = []string{"ls-remote", "--tags", "--", c.url}
	}
	out, err := c.run(ctx, nil, args...)
	if err != nil {
		// A forge says "not found" of a private repository, too.
		return "", "", unreached(c.url, err)
	}
	refs := map[string]string{}
	for line := range strings.Lines(string(out)) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); IsCommit(id) {
			refs[name] = id
		}
	}
	if m.Tags != nil {
		return m.highest(refs)
	} else if refs[ref] == "" {
		return "", "", fmt.Errorf("%s has no branch %s, so the clusters stay as they are; push it, or follow another branch",
			m.Address.Shown(), m.Address.Ref)
	}
	return ref, refs[ref], nil
}

func (m *Mirror) update(ctx context.Context, c clone, ref, tip string) error {
	if tip == m.oversize {
		return judged(c.url, errLargeFetch)
	}
	if m.tip == "" {
		if err := c.create(ctx, tip); err != nil {
			return outage.Mark(err)
		}
	}
	depth, refspec := max(m.history.depth, firstDepth), "+"+ref+":refs/followed"
	if m.Tags != nil {
		depth = 1
	}
	m.history.apart = nil
	err := m.fetch(ctx, c, depth, refspec)
	// What is too large may be only in the history.
	if errors.Is(err, errLargeFetch) && depth > 1 {
		err = m.fetch(ctx, c, 1, refspec)
	}
	if errors.Is(err, errLargeFetch) {
		m.oversize = tip
	}
	return judged(c.url, err)
}

func (m *Mirror) fetch(ctx context.Context, c clone, depth int, refspec string) error {
	m.history.packs++
	return c.fetchRecent(ctx, depth, refspec)
}

// fetchRecent takes all history from a server that cannot give less.
func (c clone) fetchRecent(ctx context.Context, depth int, refspecs ...string) error {
	err := c.fetch(ctx, depth, refspecs...)
	if says(err, noShallow) {
		return c.fetch(ctx, 0, refspecs...)
	}
	return err
}

// judged words the failure of a fetch, if any.
func judged(url string, err error) error {
	switch {
	case err == nil:
		return nil
	case isOutage(err):
		return unreached(url, err)
	case errors.Is(err, errLargeFetch):
		return fmt.Errorf("the download from %s passes the limit of %d MiB; remove the large files", shown(url), maxFetched>>20)
	}
	return fmt.Errorf("cannot fetch from %s: %w", shown(url), err)
}

func unreached(url string, err error) error {
	if says(err, "Host key verification failed") {
		err = errors.New("its SSH host key is unknown, or has changed; check the key, and put it in the file of known hosts")
	}
	return outage.Mark(fmt.Errorf("%s is unavailable: %w", shown(url), err))
}

func shown(url string) string { return Address{URL: url}.Shown() }
