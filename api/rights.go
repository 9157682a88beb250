package api

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/internal/access"
)

type (
	// Tokens is the named tokens that a server accepts. They can be replaced while it runs.
	Tokens = access.Tokens
	// Token is a secret, and the caller who holds it.
	Token = access.Token
	// Caller is the reply of GET /v1/whoami: a token's name and its rights.
	Caller = access.Caller
	// Right is publish, read, silence, edit or admin.
	Right = access.Right
)

// CallerOf returns who has made the request that a [Service] is called for. The server checks each route's right, and the
// rule or list in its path. A service that accepts tokens with Rules must check the others that a request touches.
func CallerOf(ctx context.Context) Caller { return access.From(ctx) }

// tokens returns the sets of tokens that are in force. With none, every request is let in.
func (a Access) tokens() func() []*Tokens {
	sets := []*Tokens{a.Tokens, {}}
	if a.Token != "" {
		sets[1].Replace([]Token{{Caller: access.Unlimited("admin"), Secret: a.Token}})
	}
	return func() []*Tokens {
		return slices.DeleteFunc(slices.Clone(sets), func(set *Tokens) bool { return set == nil || set.Len() == 0 })
	}
}

// authenticate puts the caller in a request's context, which then also ends if the token is revoked.
func authenticate(inForce func() []*Tokens) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			caller, valid := identify(inForce(), r.Header.Get("Authorization"))
			if valid == nil {
				w.Header().Set("WWW-Authenticate", `Bearer realm="cepd"`)
				writeProblem(w, http.StatusUnauthorized, "send the token in the header Authorization: Bearer TOKEN")
				return
			}
			ctx, cancel := context.WithCancel(access.NewContext(r.Context(), caller))
			defer cancel()
			defer context.AfterFunc(valid, cancel)()
			next.ServeHTTP(w, r.WithContext(ctx))
		})
	}
}

func identify(sets []*Tokens, authorization string) (caller Caller, valid context.Context) {
	if len(sets) == 0 {
		return access.Unlimited("anonymous"), context.Background()
	}
	scheme, secret, _ := strings.Cut(authorization, " ")
	for i := 0; i < len(sets) && valid == nil && strings.EqualFold(scheme, "Bearer"); i++ {
		caller, valid = access.Find(sets[i], strings.TrimSpace(secret))
	}
	return caller, valid
}

// routes is where routes are added. It gives a router only for a right, so that no route is without one.
type routes struct{ authenticated chi.Router }

func (rs routes) checking(check func(Caller, *http.Request) error) chi.Router {
	return rs.authenticated.With(guard(func(_ http.ResponseWriter, r *http.Request) error { return check(access.From(r.Context()), r) }))
}

// needing returns the router for the routes that need a right.
func (rs routes) needing(right Right) chi.Router {
	return rs.checking(func(c Caller, _ *http.Request) error { return c.Require(right) })
}

// editing returns the router for the routes that change the rule or list which a parameter of the path names.
func (rs routes) editing(kind, parameter string) chi.Router {
	return rs.checking(func(c Caller, r *http.Request) error { return c.Permit(access.Edit, kind, chi.URLParam(r, parameter)) })
}

// trying returns the router for the routes that take a draft or a live rule. readTried checks which of the two rights is needed.
func (rs routes) trying() chi.Router {
	return rs.checking(func(c Caller, r *http.Request) error {
		if c.Has(access.Read) || c.Has(access.Edit) {
			return nil
		}
		return c.Require(rightToTry(r.ContentLength != 0))
	})
}

func rightToTry(isDraft bool) Right {
	if isDraft {
		return access.Edit
	}
	return access.Read
}

func whoami(_ http.ResponseWriter, r *http.Request) (Caller, error) {
	c := access.From(r.Context())
	can := slices.DeleteFunc(access.Rights(), func(right Right) bool { return !c.Has(right) })
	return Caller{Name: c.Name, Can: can, Rules: orEmpty(c.Rules)}, nil
}
