package chart

import (
	"context"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/repo/v1"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/memo"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/oci"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
)

// A Fetcher gets what the charts of one run need, each thing once. It is safe for concurrent use.
type Fetcher struct {
	charts    memo.Map[string, *Chart]
	indexes   memo.Map[repo.Entry, *repo.IndexFile]
	archives  memo.Map[string, packed]
	artifacts memo.Map[string, *oci.Artifact]
	verified  memo.Map[[2]string, struct{}]
	files     memo.Map[[2]string, []byte]
	values    memo.Map[string, valuesFile]
}

// Trust says what a chart or an artifact must be, before anything is made of it.
type Trust struct {
	Pins *pin.Set
	// CosignKey and Keyring are files of public keys.
	CosignKey, Keyring string
}

// FileRequest is what a URL is pinned by. Its query may hold a token, and so stands there as a hash.
func FileRequest(address string) pin.Request {
	r := pin.Request{Source: withoutCredentials(address)}
	if _, query, found := strings.Cut(address, "?"); found {
		r.Wanted = "query " + cache.Digest([]byte(query))[:len("sha256:")+12]
	}
	return r
}

// File downloads a URL, unless it is pinned and in the cache.
func (f *Fetcher) File(ctx context.Context, address string, pins *pin.Set) ([]byte, error) {
	return pin.Fetch(pins, FileRequest(address), func(pinned pin.Content) ([]byte, pin.Content, error) {
		data, err := f.files.Do(ctx, [2]string{address, pinned.Digest}, func() ([]byte, error) {
			if data, found := cache.Get(pinned.Digest); found {
				return data, nil
			}
			data, err := yaml.Start(ctx, func() ([]byte, error) { return readURL(ctx, address) })()
			// Values may be secret, and without a pin nothing would ask for them again.
			if err == nil && pins != nil && pins.File != "" {
				cache.Put(data)
			}
			return data, err
		})
		return data, pin.Content{Digest: cache.Digest(data)}, err
	})
}

// URLs lists those that [ValueFlags.Merge] would download.
func (f ValueFlags) URLs() (addresses []string) {
	note := func(file string) {
		if isURL(file) {
			addresses = append(addresses, file)
		}
	}
	for _, layer := range f.Layers {
		note(layer.File)
	}
	for _, file := range f.Files {
		note(file)
	}
	for _, text := range f.SetFile {
		for _, file := range FilesToSet(text) {
			note(file)
		}
	}
	return addresses
}

// FilesToSet lists those that one of SetFile names. Merge reports one that is malformed.
func FilesToSet(text string) (files []string) {
	_ = strvals.ParseIntoFile(text, map[string]any{}, func(file []rune) (any, error) {
		files = append(files, string(file))
		return "", nil
	})
	return files
}

// ValuesQuestion is what [ValueFlags.Read] asks of its disk.
func ValuesQuestion(location string) string { return "values " + location }

// Read returns the content of a file, of standard input, or of a URL, which is held to its pin.
func (f ValueFlags) Read(ctx context.Context, location string, stdin io.Reader) ([]byte, error) {
	return f.Disk.Ask(ValuesQuestion(location), func() ([]byte, error) {
		if f.Fetcher != nil && isURL(location) {
			return f.Fetcher.File(ctx, location, f.Pins)
		}
		return readInput(ctx, location, stdin)
	})
}

type valuesFile struct {
	values         map[string]any
	secrets, empty []string
}

// readShared is readValues for a file that other releases may have read. Only the first hears its warnings.
func (f ValueFlags) readShared(ctx context.Context, file string, stdin io.Reader) (map[string]any, []string, error) {
	if f.Fetcher == nil || f.Variables != nil {
		return f.readValues(ctx, file, stdin)
	}
	key := file
	if isURL(file) {
		// Two releases may have different pins for it.
		data, err := f.Read(ctx, file, stdin)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot read values file %q: %w", withoutCredentials(file), err)
		}
		key += cache.Digest(data)
	}
	read, err := f.Fetcher.values.Do(ctx, key, func() (read valuesFile, err error) {
		first := f
		first.Empty = func(name string) { read.empty = append(read.empty, name) }
		read.values, read.secrets, err = first.readValues(ctx, file, stdin)
		return read, err
	})
	for _, name := range read.empty {
		f.noteIfEmpty(name, nil)
	}
	return copyValues(read.values), read.secrets, err
}
