// Package access says who makes a request, and what that caller may do. The API puts a [Caller] in each request's context.
// Whatever learns only later which rules a request touches, as the catalog does, asks that caller with [Caller.Permit].
package access

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Right is a kind of request that a token may make. Only Admin includes others.
type Right string

// The rights.
const (
	Publish Right = "publish"
	Read    Right = "read"
	Silence Right = "silence"
	Edit    Right = "edit"
	Admin   Right = "admin"
)

// Rights returns every right.
func Rights() []Right { return []Right{Publish, Read, Silence, Edit, Admin} }

var scopePattern = regexp.MustCompile(`^[\w*-]+$`)

// CheckPattern returns why a text cannot be part of a scope, or nil.
func CheckPattern(text string) error {
	if len(text) > 64 || !scopePattern.MatchString(text) {
		return errors.New("write an id, in which * may stand for any characters, as in fraud-*")
	}
	return nil
}

// InScope reports whether one of the patterns fits the whole of a name. An empty scope has every name.
func InScope(scope []string, name string) bool {
	return len(scope) == 0 || slices.ContainsFunc(scope, func(pattern string) bool {
		fits, _ := path.Match(pattern, name) // a bad pattern fits nothing
		return fits
	})
}

// Caller is the holder of a token. The zero value may do nothing.
type Caller struct {
	// Name is what the audit trail shows.
	Name string  `json:"name"`
	Can  []Right `json:"can"`
	// Rules, unless it is empty, narrows Edit and Silence to these patterns of rule ids and list names. * stands for any characters.
	Rules []string `json:"rules"`
}

// Unlimited returns a caller who may do everything.
func Unlimited(name string) Caller { return Caller{Name: name, Can: []Right{Admin}} }

// Has reports whether the caller has a right.
func (c Caller) Has(right Right) bool {
	return slices.Contains(c.Can, right) || slices.Contains(c.Can, Admin)
}

// Denied is the error of a request that its caller may not make.
type Denied string

func (d Denied) Error() string { return string(d) }

// Require fails with [Denied] unless the caller has a right.
func (c Caller) Require(right Right) error {
	if c.Has(right) {
		return nil
	}
	return Denied(fmt.Sprintf("the token %s lacks the right %s", c.Name, right))
}

// Permit fails with [Denied] unless the caller has a right over a rule or a list. An empty name stands for all of that kind.
func (c Caller) Permit(right Right, kind, name string) error {
	if err := c.Require(right); err != nil || InScope(c.Rules, name) {
		return err
	}
	target := fmt.Sprintf("the %s %.64q", kind, name)
	if name == "" {
		target = "every " + kind
	}
	return Denied(fmt.Sprintf("the token %s has the right %s only for %s, and not for %s", c.Name, right, strings.Join(c.Rules, ", "), target))
}

type contextKey struct{}

// NewContext returns a context for the work that is done for a caller.
func NewContext(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// From returns the caller of a request. Work that no request has asked for is cepd's own, and may do everything.
func From(ctx context.Context) Caller {
	if c, ok := ctx.Value(contextKey{}).(Caller); ok {
		return c
	}
	return Unlimited("cepd")
}
