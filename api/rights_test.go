package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/internal/access"
)

func tokensOf(tokens ...Token) Access {
	allowed := Access{Tokens: &Tokens{}}
	allowed.Tokens.Replace(tokens)
	return allowed
}

func tokenThatCan(rights ...Right) Token {
	return Token{Caller: Caller{Name: "ann", Can: rights}, Secret: "s3cret"}
}

// statedRight returns the x-right of a route in openapi.yaml, or "open" if that says that it needs no token.
func statedRight(document *openapi3.T, method, route string) string {
	if route == "/" || route == "/console/*" {
		return "open"
	}
	item := document.Paths.Find(strings.Replace(route, "/*", "/{rest}", 1))
	if item == nil || item.GetOperation(method) == nil {
		return ""
	}
	if item.GetOperation(method).Security != nil {
		return "open"
	}
	right, _ := item.GetOperation(method).Extensions["x-right"].(string)
	return right
}

func TestEveryRouteNeedsExactlyTheRightThatOpenAPIStates(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		t.Fatal(err)
	}
	parameter := regexp.MustCompile(`\{\w+\}|\*`)
	walked := 0
	err = chi.Walk(NewServer((&recorder{}).service(), Access{}).Handler.(chi.Routes),
		func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
			walked++
			stated, request := statedRight(document, method, route), method+" "+parameter.ReplaceAllString(route, "a")
			withoutBody, withBody, differs := strings.Cut(stated, ", or ")
			checkRight(t, request, "", withoutBody)
			if differs {
				checkRight(t, request, "id: a", strings.TrimSuffix(withBody, " with a body"))
			} else {
				checkRight(t, request, "id: a", stated)
			}
			return nil
		})
	if err != nil || walked < len(document.Paths.Map()) {
		t.Errorf("walked %d routes: %v", walked, err)
	}
}

// checkRight tries a request with no token, with a token that has no right, and with one for each right.
func checkRight(t *testing.T, request, body, needed string) {
	t.Helper()
	if needed != "open" && needed != "any" && !slices.Contains(access.Rights(), Right(needed)) {
		t.Errorf("%s: openapi.yaml gives it the x-right %q, which is no right", request, needed)
		return
	}
	for _, held := range append(access.Rights(), "none", "no token") {
		f, want := &fake{}, 0
		service := f.service()
		service.Metrics = http.NotFoundHandler()
		header := []string{"Authorization", "Bearer s3cret"}
		switch {
		case needed == "open":
		case held == "no token":
			header, want = nil, http.StatusUnauthorized
		case needed != "any" && held != access.Admin && string(held) != needed:
			want = http.StatusForbidden
		}
		reply := send(service, tokensOf(tokenThatCan(held)), request, body, header...)
		refused := reply.Code == http.StatusUnauthorized || reply.Code == http.StatusForbidden
		if want == 0 && refused || want != 0 && (reply.Code != want || f.call != "") ||
			want == http.StatusForbidden && !strings.Contains(reply.Body.String(), "the right "+needed) || strings.Contains(reply.Body.String(), "s3cret") {
			t.Errorf("%s needs %s; with %s and the body %q it got %d %.200s, and called %q", request, needed, held, body, reply.Code, reply.Body, f.call)
		}
		// A change of what a path names must be within the token's rules.
		if narrowed := tokenThatCan(held); held == access.Edit && needed == "edit" && strings.Contains(request+"/", "/a/") {
			narrowed.Rules, f.call = []string{"a?", "b*", "*b"}, ""
			if reply := send(service, tokensOf(narrowed), request, body, header...); reply.Code != http.StatusForbidden || f.call != "" {
				t.Errorf("%s: a token for other rules got %d, and called %q", request, reply.Code, f.call)
			}
		}
	}
}

func TestWhoami(t *testing.T) {
	ann := tokenThatCan(access.Edit, access.Read)
	ann.Rules = []string{"fraud-*"}
	both := tokensOf(ann)
	both.Token = "root"
	const all = `"can":["publish","read","silence","edit","admin"],"rules":[]}`
	for _, c := range []struct {
		access       Access
		secret, want string
	}{
		{Access{}, "", `{"name":"anonymous",` + all},
		{both, "root", `{"name":"admin",` + all},
		{both, "s3cret", `{"name":"ann","can":["read","edit"],"rules":["fraud-*"]}`},
		{both, "s3cre", `"status":401`},
		{tokensOf(Token{Caller: access.Unlimited("blank")}), "", `"status":401`},
	} {
		if got := ask(&recorder{}, c.access, "GET /v1/whoami", "", "Authorization", "Bearer "+c.secret).Body.String(); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.secret, got, c.want)
		}
	}
}

func TestAStreamEndsWhenItsTokenIsRevokedAndNotBefore(t *testing.T) {
	allowed := tokensOf(tokenThatCan(access.Read))
	f := &fake{follow: func(ctx context.Context, _ RecordQuery, _ func(uint64, json.RawMessage) error) error {
		_, valid := access.Find(allowed.Tokens, "s3cret")
		allowed.Tokens.Replace([]Token{{Secret: "other"}, tokenThatCan(access.Read)})
		if valid.Err() != nil {
			t.Error("a token that stayed was revoked")
		}
		allowed.Tokens.Replace([]Token{tokenThatCan(access.Publish)})
		<-ctx.Done()
		return ctx.Err()
	}}
	request := httptest.NewRequest(http.MethodGet, "/v1/records/stream", nil)
	request.Header.Set("Authorization", "Bearer s3cret")
	NewServer(f.service(), allowed).Handler.ServeHTTP(httptest.NewRecorder(), request)
}
