package chart

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/cache"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/chartfiles"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/disk"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/schema"
)

// About is what a chart's items do not tell.
type About struct {
	Location, Digest     string
	Warnings, EmptyFiles []string `json:",omitempty"`
}

// About goes to another machine with the chart's items.
func (c *Chart) About() About { return About{c.Location, c.Digest, c.warnings, c.emptyFiles} }

// Items returns a chart for [Receive]. The names are "0/PATH" for its own files, "1/PATH" and so on for each dependency that was
// fetched, and "schema/URL" for the schemas that its own refer to. A folder gives only the files in "choice/".
func (f *Fetcher) Items(ctx context.Context, c *Chart, withSchemas bool) (items []disk.Item) {
	parts := c.parts
	if parts == nil {
		parts = []*helm.Chart{c.loaded}
	}
	var choice *chartfiles.Choice
	if c.Folder != "" {
		choice = chartfiles.Choose(parts)
		text, _ := json.Marshal(choice)
		items = append(items, disk.Item{Name: "choice/", Data: text})
	}
	for i, part := range parts {
		for _, file := range part.Raw {
			if choice.Keeps(file.Name) {
				items = append(items, disk.Item{Name: strconv.Itoa(i) + "/" + file.Name, Data: file.Data})
			}
		}
	}
	schemas := map[string][]byte{}
	if withSchemas {
		schema.Gather(c.loaded, func(address string) ([]byte, error) { return f.File(ctx, address, nil) }, schemas)
	}
	for _, address := range slices.Sorted(maps.Keys(schemas)) {
		items = append(items, disk.Item{Name: "schema/" + address, Data: schemas[address]})
	}
	return items
}

// Receive loads a chart from items that may have been made up. Neither it nor the chart reads a file or calls a server.
func Receive(items []disk.Item, about About) (*Chart, error) {
	defer silenceLog()()
	var files [][]*archive.BufferedFile
	var all []*archive.BufferedFile
	var choice *chartfiles.Choice
	schemas := schema.Others{Sent: true, ByURL: map[string][]byte{}}
	for _, item := range items {
		part, name, _ := strings.Cut(item.Name, "/")
		if part == strconv.Itoa(len(files)) {
			files = append(files, nil)
		}
		switch {
		case part == "schema":
			schemas.ByURL[name] = item.Data
		case part == "choice":
			_ = json.Unmarshal(item.Data, &choice) // It serves only to explain a mistake.
		case len(files) > 0:
			file := &archive.BufferedFile{Name: name, Data: item.Data}
			files[len(files)-1], all = append(files[len(files)-1], file), append(all, file)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("it has no files")
	}
	// The archives of all parts expand under one limit.
	if err := checkFiles(all); err != nil {
		return nil, err
	}
	var parts []*helm.Chart
	for _, own := range files {
		part, err := loadFiles(own, "correct the chart")
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	c := assemble(parts)
	return &Chart{Name: c.Name(), Version: c.Metadata.Version, Location: about.Location, Digest: about.Digest, loaded: c,
		warnings: about.Warnings, emptyFiles: about.EmptyFiles, schemas: schemas, kept: choice}, Ref{}.checkInstallable(c, "")
}

// Public is a location that tells files apart as the given one does, and has no credentials.
func Public(location string) string {
	if public := withoutCredentials(location); isURL(location) && public != location {
		_, query, _ := strings.Cut(location, "?")
		return public + "?" + cache.Digest([]byte(query))[len("sha256:"):][:12]
	}
	return location
}
