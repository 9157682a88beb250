package source

import (
	"context"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/peers"
	"github.com/cepd/cepd/internal/nats/stores"
)

// OpenRecords is [output.OpenRecords].
//
//go:fix inline
func (c *Client) OpenRecords(ctx context.Context, limits config.Records) (*output.Records, error) {
	return output.OpenRecords(ctx, c.Conn, limits)
}

// OpenCatalog is [stores.OpenCatalog].
//
//go:fix inline
func (c *Client) OpenCatalog(ctx context.Context) (*stores.Catalog, error) {
	return stores.OpenCatalog(ctx, c.Conn)
}

// OpenMembers is [peers.OpenMembers].
//
//go:fix inline
func (c *Client) OpenMembers(ctx context.Context, lease time.Duration) (*peers.Members, error) {
	return peers.OpenMembers(ctx, c.Conn, lease)
}

// LiveNodes is [peers.LiveNodes].
//
//go:fix inline
func (c *Client) LiveNodes(ctx context.Context) ([]string, error) {
	return peers.LiveNodes(ctx, c.Conn)
}

// Call is [peers.Call].
//
//go:fix inline
func (c *Client) Call(ctx context.Context, node, method string, question []byte) ([]byte, error) {
	return peers.Call(ctx, c.Conn, node, method, question)
}

// AnswerCalls is [peers.AnswerCalls].
//
//go:fix inline
func (c *Client) AnswerCalls(node string, answer peers.Answerer) (func(), error) {
	return peers.AnswerCalls(c.Conn, node, answer)
}
