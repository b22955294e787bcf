package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/outage"
)

// docs/reference/follow-git.md states these limits.
const (
	maxSubmodules, maxNesting = 50, 5
	maxGitmodules             = 1 << 20
)

// A module is a commit of one repository: the followed one, or a submodule.
type module struct {
	from    clone
	entries []entry
	// urls has those that .gitmodules gives, by path. One that is not to be fetched is empty.
	urls map[string]string
	// used is the number of the folder's last checkout that had it.
	used int
}

func readModule(ctx context.Context, c clone, tree string) (*module, error) {
	entries, err := c.list(ctx, tree)
	if err != nil {
		return nil, err
	}
	m := &module{from: c, entries: entries, urls: map[string]string{}}
	i := slices.IndexFunc(entries, func(e entry) bool { return e.name == ".gitmodules" })
	if i < 0 || !slices.ContainsFunc(entries, func(e entry) bool { return e.mode == modeSubmodule }) {
		return m, nil
	} else if entries[i].size > maxGitmodules {
		return nil, errors.New(".gitmodules passes the limit of 1 MiB; shorten it")
	}
	out, err := c.run(ctx, nil, "config", "--no-includes", "--null", "--list", "--blob", entries[i].id)
	if failed, ok := errors.AsType[*failure](err); ok {
		return nil, fmt.Errorf(".gitmodules is malformed (git says %.200q); correct it", failed.message)
	}
	settings := map[string]string{}
	for setting := range strings.SplitSeq(string(out), "\x00") {
		key, value, _ := strings.Cut(setting, "\n")
		settings[key] = value
	}
	for key, place := range settings {
		section, isPath := strings.CutSuffix(key, ".path")
		address, place := settings[section+".url"], path.Clean(place)
		if !isPath || !strings.HasPrefix(section, "submodule.") || address == "" {
			continue
		} else if settings[section+".update"] == "none" {
			address = ""
		}
		if other, again := m.urls[place]; again && other != address {
			return nil, fmt.Errorf(".gitmodules has two submodules at %.200q; remove one", place)
		}
		m.urls[place] = address
	}
	return m, err
}

// A flatTree gathers the files of a module and of its submodules.
type flatTree struct {
	mirror *Mirror
	folder *folder
	// allowed, unless it is nil, has the only URLs that may be fetched. urls has those that were.
	allowed, urls []string

	parts        []part
	files, bytes int64
}

// A part has the files that come from one repository, named from the top of the checkout.
type part struct {
	from  clone
	files []entry
}

func (t *flatTree) add(ctx context.Context, m *module, prefix string, nesting int) error {
	own := part{from: m.from}
	for _, e := range m.entries {
		if e.mode == modeSubmodule {
			if err := t.addSubmodule(ctx, m, e, prefix, nesting+1); err != nil {
				return err
			}
			continue
		}
		e.name = prefix + e.name
		own.files, t.files, t.bytes = append(own.files, e), t.files+1, t.bytes+e.size
		if t.files > cache.MaxTreeFiles || t.bytes > cache.MaxTreeBytes {
			return errLargeCheckout
		}
	}
	t.parts = append(t.parts, own)
	return nil
}

func (t *flatTree) addSubmodule(ctx context.Context, parent *module, e entry, prefix string, nesting int) error {
	given, listed := parent.urls[e.name]
	if listed && given == "" {
		return nil
	}
	var m *module
	address, err := submoduleURL(parent.from.url, given)
	switch {
	case err != nil:
	case nesting > maxNesting || len(t.urls) == maxSubmodules:
		err = fmt.Errorf(`it passes the limit of %d submodules, or of %d within one another; give some "update = none" in .gitmodules`,
			maxSubmodules, maxNesting)
	case t.allowed != nil && !slices.Contains(t.allowed, address):
		err = fmt.Errorf("the followed branch has none from %.200q, so a pull request cannot fetch it; merge the submodule first", shown(address))
	default:
		t.urls = append(t.urls, address)
		m, err = t.fetch(ctx, address, e.id)
	}
	if err != nil {
		return fmt.Errorf("submodule %.200q: %w", prefix+e.name, err)
	}
	return t.add(ctx, m, prefix+e.name+"/", nesting)
}

// viaHelper is an address that names a program to reach it with.
var viaHelper = regexp.MustCompile(`^[\w+.-]+::`)

// submoduleURL resolves what .gitmodules says. A relative URL stays on its parent's server.
func submoduleURL(parent, given string) (string, error) {
	address := given
	switch {
	case given == "":
		return "", errors.New(`.gitmodules has no URL for it; add one, or remove it with "git rm --cached"`)
	case strings.HasPrefix(given, "/"):
		address = "file://" + given
	case !strings.HasPrefix(given, "./") && !strings.HasPrefix(given, "../"):
	case !strings.Contains(parent, "://"):
		host, place, _ := strings.Cut(parent, ":")
		address = host + ":" + path.Join(place, given)
	default:
		u, err := url.Parse(parent)
		if err != nil {
			return "", errors.New("its parent's URL is malformed; correct it")
		}
		address = u.JoinPath(given).String()
	}
	to := serverOf(address)
	switch {
	case Address{URL: address}.check() != nil || viaHelper.MatchString(address):
		return "", errors.New("its URL is not that of a repository; write https://…, ssh://…, USER@HOST:PATH, or a relative one with ../")
	case to.scheme == "file" && serverOf(parent).scheme != "file":
		return "", errors.New("its URL is a local path, which a remote repository may not have; give one on a server")
	}
	return address, nil
}

func (t *flatTree) fetch(ctx context.Context, address, commit string) (*module, error) {
	f, key := t.folder, [2]string{address, commit}
	if f.modules[key] == nil {
		dir, err := os.MkdirTemp(f.store, "")
		if err != nil {
			return nil, outage.Mark(err)
		}
		m, err := t.mirror.fetchModule(ctx, dir, address, commit)
		if err != nil {
			_ = os.RemoveAll(dir)
			return nil, err
		}
		f.modules[key] = m
	}
	f.modules[key].used = f.checkouts
	return f.modules[key], nil
}

func (m *Mirror) fetchModule(ctx context.Context, dir, address, commit string) (*module, error) {
	c, err := m.remote(ctx, dir, address)
	if err != nil {
		return nil, err
	}
	if err := c.get(ctx, commit); err != nil {
		return nil, judged(address, err)
	}
	return readModule(ctx, clone{dir: dir, url: address}, commit)
}

// dropModules ends a checkout. It keeps the submodules of the one before too, which a failed commit goes back to.
func (f *folder) dropModules() {
	for key, m := range f.modules {
		if m.used < f.checkouts-1 {
			delete(f.modules, key)
			_ = os.RemoveAll(m.from.dir)
		}
	}
	f.checkouts++
}
