// Package examples holds the sources that the demo releases.
package examples

import "embed"

// Files has a folder per example.
//
//go:embed shop
var Files embed.FS
