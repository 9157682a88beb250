package rules

import _ "embed" // the schema is a file, so that editors can point to it

//go:embed schema.json
var schema string

// Schema returns the JSON Schema of a rule file's documents.
func Schema() []byte { return []byte(schema) }
