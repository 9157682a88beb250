package config

import (
	"fmt"
	"regexp"
	"strings"
)

// subjectPrefix matches the tokens of a subject without wildcards, which are far below any limit of length.
var subjectPrefix = regexp.MustCompile(`^[^\pZ\pC.*>]{1,64}(\.[^\pZ\pC.*>]{1,64}){0,7}$`)

func checkDomain(text string) error {
	if !subjectPrefix.MatchString(text) || strings.Contains(text, ".") {
		return fmt.Errorf("%.80q is no domain; write the one word that the server has as its jetstream.domain", text)
	}
	return nil
}

// readPrefix reads the start of a subject, with or without a dot at its end.
func readPrefix(into *string, text string) error {
	*into = strings.TrimSuffix(text, ".")
	if !subjectPrefix.MatchString(*into) {
		return fmt.Errorf("%.80q cannot begin a subject; write words with dots between, without spaces or wildcards", text)
	}
	return nil
}
