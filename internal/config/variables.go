package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// reference matches $${, ${NAME}, ${NAME:-default}, and any other ${.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

// expand puts variables into a value that YAML has already read, so that their content is never taken for YAML.
// A $ without a brace stays, since passwords have them.
func expand(text string, lookupEnv func(string) (string, bool)) (string, error) {
	var unset []string
	var malformed bool
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		parts := reference.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		if name == "" {
			malformed = true
			return ""
		}
		value, set := lookupEnv(name)
		if value == "" && fallback != "" {
			return strings.TrimPrefix(fallback, ":-")
		}
		if !set {
			unset = append(unset, name)
		}
		return value
	})
	switch {
	case malformed:
		return "", errors.New("${ starts a variable; write ${NAME} or ${NAME:-default}, or $${ for the characters themselves")
	case len(unset) > 0:
		return "", fmt.Errorf("the environment has no %s; set it, or give a default as in ${%s:-default}", strings.Join(unset, " and no "), unset[0])
	}
	return expanded, nil
}

// conceal replaces a quoted, expanded value in a message by what the file says, since a variable may hold a secret.
func conceal(message, expanded, written string) string {
	return strings.ReplaceAll(message, strconv.Quote(expanded), strconv.Quote(written))
}
