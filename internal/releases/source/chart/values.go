package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/sops"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/substitute"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/yaml"
	"github.com/lockstep-fleet/lockstep/internal/textfile"
	"github.com/lockstep-fleet/lockstep/internal/wholefile"
)

const maxValuesBytes = 64 << 20

// ValueFlags are Helm's -f and --set flags, each in the order given.
type ValueFlags struct {
	Files, Set, SetString, SetFile, SetJSON, SetLiteral []string
	// Layers come before the Files.
	Layers []Layer

	// Combine, if set, gets what the files give, and returns what the other flags are then set on.
	Combine func(values map[string]any) (map[string]any, error) `json:"-"`
	// Warn, if set, hears of files that may not mean what their author thinks.
	Warn func(warning string) `json:"-"`
	// Empty, if set, hears of each file that is empty.
	Empty func(file string) `json:"-"`
	// Fetcher, if set, reads each file once for all who share it.
	Fetcher *Fetcher `json:"-"`
	// Pins are those of the Fetcher's downloads.
	Pins *pin.Set `json:"-"`
	// Variables, if set, are filled into each file and mapping.
	Variables *substitute.Run `json:"-"`
	// Disk has the files, the downloads and standard input.
	Disk *disk.Disk `json:"-"`
}

// A Layer is a values file, or else a mapping that is written at Origin.
type Layer struct {
	File, JSON, Origin string
	// Text, if set, is the content of the File, which then only names it.
	Text []byte
	// InChart and InGit stand in place of File, and Optional says that it may be missing. These are for the caller to resolve.
	InChart, InGit string
	Optional       bool
}

// Merge returns the values that the flags give, with Helm's meaning and
// precedence. sensitive lists what was decrypted from SOPS files.
func (f ValueFlags) Merge(ctx context.Context, stdin io.Reader) (values map[string]any, sensitive []string, err error) {
	values = map[string]any{}
	layers := slices.Clone(f.Layers)
	for _, file := range f.Files {
		layers = append(layers, Layer{File: file})
	}
	for _, layer := range layers {
		documents, secrets, err := f.ReadLayer(ctx, layer, stdin)
		if err != nil {
			return nil, nil, err
		}
		values, sensitive = loader.MergeMaps(values, documents), append(sensitive, secrets...)
	}

	if f.Combine != nil {
		if values, err = f.Combine(values); err != nil {
			return nil, nil, err
		}
	}

	var unreadable error
	setFile := func(text string, into map[string]any) error {
		return strvals.ParseIntoFile(text, into, func(file []rune) (any, error) {
			data, err := f.Read(ctx, string(file), stdin)
			if err != nil {
				unreadable = fmt.Errorf("cannot read %q for --set-file: %w", withoutCredentials(string(file)), err)
			}
			f.noteIfEmpty(withoutCredentials(string(file)), data)
			return string(data), err
		})
	}
	// Weakest first. The order of different flags on the command line plays no part.
	for _, flag := range []struct {
		name  string
		texts []string
		set   func(string, map[string]any) error
		form  string
	}{
		{"--set-json", f.SetJSON, setJSON, "key=JSON or a JSON object"},
		{"--set", f.Set, strvals.ParseInto, `key=value, with "\," for a comma in the value`},
		{"--set-string", f.SetString, strvals.ParseIntoString, `key=value, with "\," for a comma in the value`},
		{"--set-file", f.SetFile, setFile, "key=path"},
		{"--set-literal", f.SetLiteral, strvals.ParseLiteralInto, "key=value"},
	} {
		for i, text := range flag.texts {
			switch err := flag.set(text, values); {
			case unreadable != nil:
				return nil, nil, unreadable
			case err != nil:
				return nil, nil, explainSet(flag.name, i, text, flag.form, err)
			}
		}
	}
	if err := refuseMasks("--set", values); err != nil {
		return nil, nil, err
	}
	return values, sensitive, nil
}

// ReadLayer returns one layer's values, and those of them that were decrypted.
func (f ValueFlags) ReadLayer(ctx context.Context, layer Layer, stdin io.Reader) (values map[string]any, secrets []string, err error) {
	if layer.InChart != "" {
		// The variables are for what the stack's author wrote.
		f.Variables = nil
	}
	if layer.Text != nil {
		return f.parseValues(ctx, layer.File, layer.Text)
	} else if layer.JSON == "" {
		return f.readShared(ctx, layer.File, stdin)
	}
	document, err := f.Variables.JSON([]byte(layer.JSON))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", layer.Origin, err)
	}
	values, err = decodeValues(layer.Origin, document)
	return values, nil, err
}

// decodeValues makes every number a float64, as templates expect of a values file.
func decodeValues(origin string, document []byte) (values map[string]any, _ error) {
	if json.Unmarshal(document, &values) != nil {
		return nil, fmt.Errorf("%s: a number is too large; put it in quotes", origin)
	}
	return values, refuseMasks(origin, values)
}

func (f ValueFlags) readValues(ctx context.Context, file string, stdin io.Reader) (values map[string]any, secrets []string, _ error) {
	name := yaml.Name(withoutCredentials(strings.TrimSpace(file)))
	raw, err := f.Read(ctx, file, stdin)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read values file %q: %w", name, err)
	}
	return f.parseValues(ctx, name, raw)
}

func (f ValueFlags) parseValues(ctx context.Context, name string, raw []byte) (values map[string]any, secrets []string, _ error) {
	text, err := textfile.Decode(name, raw)
	switch encrypted := err == nil && sops.Encrypted(text); {
	case encrypted && f.Variables != nil:
		// A value's type depends on the quotes around its variable, so they must be those that SOPS would write.
		text, secrets, err = sops.DecryptFile(ctx, name, ".json", text)
	case encrypted:
		text, secrets, err = sops.Decrypt(ctx, name, text)
	}
	if err != nil {
		return nil, nil, err
	}
	if text, err = f.Variables.YAML(text); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	documents, warnings, err := yaml.Mappings(name, text)
	if err != nil {
		return nil, nil, err
	}
	f.noteIfEmpty(name, text)
	if len(bytes.TrimSpace(text)) == 0 {
		warnings = append(warnings, name+": the values file is empty; if a command wrote it, check that the command worked")
	}
	for _, warning := range warnings {
		if f.Warn != nil {
			f.Warn(warning)
		}
	}
	for _, document := range documents {
		next, err := decodeValues(name, document)
		if err != nil {
			return nil, nil, err
		}
		values = loader.MergeMaps(values, next)
	}
	return values, secrets, nil
}

func (f ValueFlags) noteIfEmpty(name string, data []byte) {
	if f.Empty != nil && yaml.IsEmpty(data) {
		f.Empty(name)
	}
}

// readInput reads a file, a URL or, for "-", standard input.
func readInput(ctx context.Context, location string, stdin io.Reader) ([]byte, error) {
	data, err := yaml.Start(ctx, func() ([]byte, error) {
		switch {
		case isURL(location):
			return readURL(ctx, location)
		case strings.TrimSpace(location) != "-":
			return wholefile.Read(location, maxValuesBytes)
		case stdin == nil:
			return nil, yaml.ErrNoStdin
		}
		return io.ReadAll(io.LimitReader(stdin, maxValuesBytes+1))
	})()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%w; check the path", failed.Err)
	} else if len(data) > maxValuesBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right file", maxValuesBytes>>20)
	}
	return data, err
}

func readURL(ctx context.Context, address string) (data []byte, err error) {
	scheme, _, _ := strings.Cut(address, "://")
	g, err := limitedGetters(cli.New(), maxValuesBytes).ByScheme(scheme)
	if err != nil {
		return nil, fmt.Errorf("%w; name a file or an http(s) URL, or install the Helm plugin for it", err)
	}
	err = fetch(ctx, "", func() error {
		body, err := g.Get(address, getter.WithURL(address))
		if err == nil {
			data = body.Bytes()
		}
		return err
	})
	return data, err
}

func setJSON(text string, into map[string]any) error {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return strvals.ParseJSON(text, into)
	}
	var object map[string]any
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		return err
	}
	maps.Copy(into, loader.MergeMaps(into, object))
	return nil
}

var firstKey = regexp.MustCompile(`^([\w./\\\[\]-]+)=`)

// explainSet leaves out the parser's message, whose "key" is often the rest of a
// password that had a comma in it.
func explainSet(flag string, index int, text, form string, err error) error {
	which := fmt.Sprintf("%s number %d", flag, index+1)
	if key := firstKey.FindStringSubmatch(text); key != nil {
		which = flag + " " + key[1] + "=…"
	}
	switch message := err.Error(); {
	case strings.Contains(message, "interface conversion"):
		return fmt.Errorf("%s goes into a list or a mapping where an earlier value is of another type; correct one of them", which)
	case strings.Contains(message, "index"):
		return fmt.Errorf("%s has a bad list index; write a number from 0 to %d, as in key[0]=value", which, strvals.MaxIndex)
	}
	return fmt.Errorf("%s is malformed; write %s", which, form)
}
