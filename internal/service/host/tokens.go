package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/cepd/cepd/internal/service/cluster"
)

// tokensMethod has a node read its own tokens again. No token travels between nodes.
var tokensMethod = cluster.Method[struct{}, struct{}]("tokens")

// ReloadTokens has this process, or every node of its cluster, call [Options.ReloadTokens].
func (h *Host) ReloadTokens(ctx context.Context) (err error) {
	if h.node == nil {
		return h.reloadTokens()
	}
	if err := h.reloadTokens(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, result := range cluster.CallEach(ctx, h.node, h.node.Roster().Nodes(), tokensMethod, struct{}{}) {
		err = errors.Join(err, result.Err)
	}
	if err != nil {
		return fmt.Errorf("not every node has read its tokens again: %w", err)
	}
	return nil
}
