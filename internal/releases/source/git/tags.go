package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Tags lists those of the repository at a location.
func Tags(ctx context.Context, location string) (tags []string, _ error) {
	a, err := Parse(location, "", "")
	if err != nil {
		return nil, err
	}
	nowhere := clone{dir: filepath.Join(os.DevNull, "none"), url: a.URL, access: a.Access}
	out, err := nowhere.run(ctx, nil, "ls-remote", "--tags", "--refs", "--", a.URL)
	for line := range strings.Lines(string(out)) {
		_, tag, _ := strings.Cut(strings.TrimSpace(line), "\trefs/tags/")
		tags = append(tags, tag)
	}
	return tags, err
}
