// Package examples owns the example rules, so that `cepd demo` has them outside a checkout.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed rules
var files embed.FS

// Rules returns the example rule files, under the folder rules.
func Rules() fs.FS { return files }
