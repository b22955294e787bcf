// Package deploy is what installs Lockstep: a chart, systemd units, alerts, a dashboard and a
// pipeline. Its only code holds the chart for bootstrap, and tests them.
package deploy

import (
	"embed"
	"io/fs"
)

// A chart cannot read a file outside its folder.
//go:generate sh -c "rm chart/definitions/*.yaml && cp ../api/v1alpha1/*.yaml chart/definitions/"

//go:embed all:chart
var files embed.FS

// Chart returns the chart's files.
func Chart() fs.FS {
	chart, _ := fs.Sub(files, "chart")
	return chart
}
