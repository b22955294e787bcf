package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/lockstep-fleet/lockstep/release"
)

// maxLowerVersions bounds a log of tags, each of which may cost a fetch.
const maxLowerVersions = 10

// A version is a tag in the mirror's range. Its object is its commit, unless it is annotated.
type version struct {
	number              *semver.Version
	tag, object, commit string
}

// numberOf returns nil for a tag that is no whole version.
func numberOf(tag string) *semver.Version {
	number, _ := semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
	return number
}

// highest notes the versions among a server's refs, and returns the first.
func (m *Mirror) highest(refs map[string]string) (ref, tip string, _ error) {
	var versions []version
	for ref, object := range refs {
		tag, isTag := strings.CutPrefix(ref, "refs/tags/")
		if number := numberOf(tag); isTag && number != nil && m.Tags.Check(number) {
			versions = append(versions, version{number, tag, object, cmp.Or(refs[ref+"^{}"], object)})
		}
	}
	slices.SortFunc(versions, func(a, b version) int { return cmp.Or(b.number.Compare(a.number), cmp.Compare(b.tag, a.tag)) })
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.versions = versions
	if len(versions) == 0 {
		return "", "", fmt.Errorf("%s has no tag in the range %s; the clusters stay as they are until it has", m.Address.Shown(), m.Tags)
	}
	return "refs/tags/" + versions[0].tag, versions[0].object, nil
}

// versionsFrom returns a commit's highest version and those below, or nothing.
func (m *Mirror) versionsFrom(commit string) []version {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if i := slices.IndexFunc(m.versions, func(v version) bool { return v.commit == commit }); i >= 0 {
		return m.versions[i:]
	}
	return nil
}

func (m *Mirror) versionAt(commit string) (_ version, tagged bool) {
	if versions := m.versionsFrom(commit); versions != nil {
		return versions[0], true
	}
	return version{}, false
}

// isHigher goes by the tag at which each commit was found, since that may have been moved or deleted since.
func (m *Mirror) isHigher(commit, earlier release.Commit) bool {
	number := func(c release.Commit) *semver.Version {
		now, _ := m.versionAt(c.ID)
		return cmp.Or(numberOf(c.Ref), now.number)
	}
	later, before := number(commit), number(earlier)
	return later != nil && (before == nil || later.GreaterThan(before))
}

// logVersions gives the lower versions no author, so that they are fetched only if they are checked out.
func (m *Mirror) logVersions(ctx context.Context, commit, floor string, most int) ([]release.Commit, error) {
	versions := m.versionsFrom(commit)
	if versions == nil || commit == floor {
		return nil, nil
	}
	commits, err := obtaining(ctx, m, commit, func() ([]release.Commit, error) {
		return m.local().log(ctx, versions[0].tag, 1, []string{commit})
	})
	if err != nil || floor != "" {
		return commits, err
	}
	for _, v := range versions[1:min(len(versions), max(most, 1), maxLowerVersions)] {
		commits = append(commits, release.Commit{ID: v.commit, Ref: v.tag})
	}
	return commits, nil
}
