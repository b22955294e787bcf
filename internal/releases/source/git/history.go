package git

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
	"github.com/lockstep-fleet/lockstep/release"
)

// docs/reference/follow-git.md states these limits.
const (
	// A mirror has firstDepth commits, and takes deeper times as many while it looks for an ancestor.
	firstDepth, deeper, maxDepth = 64, 8, 4096
	maxAuthor, maxSubject        = 100, 200
	// Each fetch adds a pack. They are merged at an idle poll, unless there has long been none.
	idlePacks, maxPacks = 16, 64
	maxRecent           = 16
)

// history is what a mirror knows of how much it has.
type history struct {
	// depth is what the last search for an ancestor needed.
	depth, packs int
	// apart has the commits, and the earlier ones, for which a search has found nothing since the head moved.
	apart map[[2]string]bool
}

// Log returns a commit and its first parents, newest first, as far as the mirror has them. It leaves out those that
// floor has, unless that is empty. With tags, the lower versions stand for the parents, and a floor leaves out all of them.
func (m *Mirror) Log(ctx context.Context, commit, floor string, most int) ([]release.Commit, error) {
	m.reading.RLock()
	defer m.reading.RUnlock()
	if m.Tags != nil {
		return m.logVersions(ctx, commit, floor, most)
	}
	revisions := []string{commit}
	if floor != "" {
		revisions = append(revisions, "^"+floor)
	}
	return obtaining(ctx, m, commit, func() ([]release.Commit, error) { return m.local().log(ctx, m.Address.Ref, most, revisions) })
}

// Edits is Log with only the commits that have changed a file, and the oldest that the mirror has. With tags, it is Log.
func (m *Mirror) Edits(ctx context.Context, commit, path string, most int) ([]release.Commit, error) {
	if m.Tags != nil {
		return m.Log(ctx, commit, "", most)
	}
	m.reading.RLock()
	defer m.reading.RUnlock()
	return obtaining(ctx, m, commit, func() ([]release.Commit, error) {
		return m.local().log(ctx, m.Address.Ref, most, []string{commit}, ":(literal)"+filepath.ToSlash(filepath.Clean(path)))
	})
}

func (c clone) log(ctx context.Context, ref string, most int, revisions []string, paths ...string) (commits []release.Commit, _ error) {
	out, err := c.run(ctx, nil, slices.Concat([]string{"log", "--first-parent", "--no-show-signature", "--encoding=UTF-8", "-z",
		"--format=%H%n%<(1000,trunc)%an%n%<(1000,trunc)%s", "-n", strconv.Itoa(most), "--end-of-options"}, revisions, []string{"--"}, paths)...)
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if f := strings.SplitN(entry, "\n", 3); len(f) == 3 && IsCommit(f[0]) {
			commits = append(commits, release.Commit{ID: f[0], Ref: ref, Author: plain(f[1], maxAuthor), Subject: plain(f[2], maxSubject)})
		}
	}
	return commits, err
}

// plain leaves nothing that could break a line, turn its direction or steer a terminal.
func plain(text string, limit int) string {
	runes := []rune(strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return -1
		}
		return r
	}, text)))
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}

// obtaining reads of a commit. If that fails for want of it, as for one that is older than the mirror's history, it is fetched.
func obtaining[T any](ctx context.Context, m *Mirror, commit string, read func() (T, error)) (result T, err error) {
	if !IsCommit(commit) {
		return result, fmt.Errorf("%.80q is not a commit's ID", commit)
	}
	result, err = read()
	if !says(err, "") {
		return result, err
	}
	object, refspec := commit, commit
	if v, tagged := m.versionAt(commit); tagged {
		object, refspec = v.object, "refs/tags/"+v.tag
	}
	if _, lacks := m.local().run(ctx, nil, "cat-file", "-e", object); lacks == nil {
		return result, err
	}
	m.fetching.Lock()
	defer m.fetching.Unlock()
	c, err := m.remote(ctx, m.local().dir, m.Address.URL)
	if err != nil {
		return result, err
	}
	if err := m.fetch(ctx, c, 1, refspec); err != nil {
		return result, judged(c.url, err)
	}
	return read()
}

// Follows reports whether a commit is an earlier one, or comes after it. With tags, that is to have a higher version.
func (m *Mirror) Follows(ctx context.Context, commit, earlier release.Commit) (bool, error) {
	if commit.ID == earlier.ID {
		return true, nil
	} else if m.Tags != nil {
		return m.isHigher(commit, earlier), nil
	}
	if found, err := m.descends(ctx, commit.ID, earlier.ID); found || err != nil {
		return found, err
	}
	m.fetching.Lock()
	defer m.fetching.Unlock()
	h, pair := &m.history, [2]string{commit.ID, earlier.ID}
	for depth := firstDepth * deeper; depth <= maxDepth && !h.apart[pair] && m.local().isShallow(); depth *= deeper {
		c, err := m.remote(ctx, m.local().dir, m.Address.URL)
		if err != nil {
			return false, err
		}
		if err := judged(c.url, m.fetch(ctx, c, depth, "+refs/heads/"+m.Address.Ref+":refs/history")); outage.Is(err) {
			return false, err
		} else if err != nil {
			break
		}
		if found, err := m.descends(ctx, commit.ID, earlier.ID); found || err != nil {
			h.depth = depth
			return found, err
		}
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if h.apart == nil {
		h.apart = map[[2]string]bool{}
	}
	h.apart[pair] = true
	return false, nil
}

func (c clone) isShallow() bool { return exists(filepath.Join(c.dir, "shallow")) }

func (m *Mirror) descends(ctx context.Context, commit, earlier string) (bool, error) {
	_, err := m.local().run(ctx, nil, "merge-base", "--is-ancestor", "--end-of-options", earlier, commit)
	if says(err, "") {
		return false, nil
	}
	return err == nil, err
}

// remember keeps a commit from the next compaction. A force-push may have taken the live one from the server.
func (m *Mirror) remember(commit string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.recent = append(slices.DeleteFunc(m.recent, func(old string) bool { return old == commit }), commit)
	m.recent = m.recent[max(0, len(m.recent)-maxRecent):]
}

// compact merges the packs, and drops what has fallen out of the history. A failure costs only room, until the next time.
func (m *Mirror) compact(ctx context.Context, idle bool) {
	if packs := m.history.packs; packs < idlePacks || packs < maxPacks && !idle || !m.reading.TryLock() {
		return
	}
	defer m.reading.Unlock()
	m.history = history{}
	refs := []byte("delete refs/history\n")
	m.mutex.Lock()
	for i, commit := range m.recent {
		refs = fmt.Appendf(refs, "update refs/recent/%d %s\n", i, commit)
	}
	m.mutex.Unlock()
	c := m.local()
	if _, err := c.run(ctx, refs, "update-ref", "--stdin"); err == nil {
		_, _ = c.run(ctx, nil, "repack", "-a", "-d", "-n", "--quiet", "--no-write-bitmap-index", "--threads=1", "--window-memory=16m")
	}
	c.sweep()
}
