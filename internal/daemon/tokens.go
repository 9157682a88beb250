package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"sync"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/host"
)

// tokenReloader keeps the tokens in force up to date with the configuration file.
type tokenReloader struct {
	config config.Config
	tokens *api.Tokens
	log    *slog.Logger
	// mu keeps an earlier reading from replacing a later one.
	mu sync.Mutex
}

// reload leaves the tokens as they are if it fails.
func (r *tokenReloader) reload() error {
	if r.config.File == "" {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	next, err := config.Load(config.Inputs{Flags: map[string]string{"config": r.config.File}, LookupEnv: os.LookupEnv}) // no flag sets a token
	var tokens []api.Token
	if err == nil {
		tokens, err = next.HTTP.AllTokens()
	}
	if err == nil && len(tokens) == 0 && r.tokens.Len() > 0 {
		err = errors.New("it has no tokens left, which would let everybody in; restart cepd if that is meant")
	}
	if err != nil {
		return api.Refusal{Status: http.StatusBadRequest, Detail: "the tokens stay as they were, since the configuration has a problem: " + err.Error()}
	}
	r.tokens.Replace(tokens)
	if len(tokens) > 0 {
		r.log.Info("read the tokens again", "tokens", len(tokens))
	}
	return nil
}

// reloadingRules is the catalog, with a reload that covers the tokens too.
type reloadingRules struct {
	*catalog.Catalog
	host   *host.Host
	config config.Config
	tokens *api.Tokens
}

// Reload reads the rule files and the tokens, and a fault in one does not hold the other back.
func (r reloadingRules) Reload(ctx context.Context, edit api.Edit) (outcome api.Outcome, err error) {
	if edit.DryRun || r.config.File == "" {
		return r.Catalog.Reload(ctx, edit)
	}
	ctx = context.WithoutCancel(ctx) // the caller may be revoking its own token
	ofTokens := r.host.ReloadTokens(ctx)
	if len(r.config.Rules) > 0 || r.tokens.Len() == 0 {
		outcome, err = r.Catalog.Reload(ctx, edit)
	}
	if r.tokens.Len() == 0 { // a service without tokens has nothing that could be out of date
		return outcome, err
	}
	return outcome, cmp.Or(ofTokens, err)
}
