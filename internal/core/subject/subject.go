// Package subject owns NATS subject filters, so that the engine can match them without importing a NATS server.
package subject

import (
	"errors"
	"hash/fnv"
	"strings"
	"unicode"
)

// CheckFilter returns why a filter is not one.
func CheckFilter(filter string) error {
	tokens := strings.Split(filter, ".")
	for i, token := range tokens {
		if token == "" || strings.ContainsFunc(token, unicode.IsSpace) || token == ">" && i < len(tokens)-1 {
			return errors.New("write a subject filter: words with dots between and no spaces, * for one word, > at the end for the rest")
		}
	}
	return nil
}

// Matches reports whether a subject meets a filter.
func Matches(filter, subject string) bool {
	for {
		want, restOfFilter, filterGoesOn := strings.Cut(filter, ".")
		token, restOfSubject, subjectGoesOn := strings.Cut(subject, ".")
		switch {
		case token == "":
			return false
		case want == ">":
			return true
		case want != "*" && want != token, filterGoesOn != subjectGoesOn:
			return false
		case !filterGoesOn:
			return true
		}
		filter, subject = restOfFilter, restOfSubject
	}
}

// Token returns a subject's token with a number, counting from 1, or "" if it has fewer.
func Token(subject string, number int) (token string) {
	for range number {
		token, subject, _ = strings.Cut(subject, ".")
	}
	return token
}

// Partition returns which of count partitions NATS's partition() transform gives a token.
func Partition(token string, count int) int {
	if count == 0 || token == "" {
		return 0
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(token)) // a hash has no errors
	return int(hash.Sum32() % uint32(count))
}
