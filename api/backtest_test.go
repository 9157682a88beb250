package api

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// backtester is an Analysis whose backtest is a function.
type backtester struct {
	Analysis
	run func(context.Context, BacktestQuery) error
}

func (b backtester) Backtest(ctx context.Context, query BacktestQuery) (Backtest, error) {
	return Backtest{Notes: []string{"done"}}, b.run(ctx, query)
}

const shortTimeout = 200 * time.Millisecond

func startBacktest(t *testing.T, accept string, run func(context.Context, BacktestQuery) error) (*http.Server, io.ReadCloser) {
	t.Helper()
	server := httptest.NewUnstartedServer(nil)
	server.Config = NewServer(Service{Analysis: backtester{run: run}}, Access{})
	server.Config.WriteTimeout = shortTimeout
	server.Start()
	t.Cleanup(server.Close)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/backtest", strings.NewReader("id: r"))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Accept", accept)
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return server.Config, response.Body
}

func TestABacktestOutlastsTheWriteTimeout(t *testing.T) {
	for accept, want := range map[string]string{"application/json": `{"sources"`, jsonLines: `{"result":{"sources"`} {
		_, body := startBacktest(t, accept, func(_ context.Context, query BacktestQuery) (err error) {
			if query.Progress != nil {
				err = query.Progress(Progress{})
			}
			time.Sleep(2 * shortTimeout) // the time is what is tested
			return err
		})
		if reply, err := io.ReadAll(body); err != nil || !strings.Contains(string(reply), want) || !strings.Contains(string(reply), "done") {
			t.Errorf("%s: got %s (%v)", accept, reply, err)
		}
	}
}

func TestABacktestEndsWithItsClientOrTheServer(t *testing.T) {
	ended := make(chan error, 1)
	run := func(ctx context.Context, query BacktestQuery) error {
		err := query.Progress(Progress{Total: 7})
		<-ctx.Done()
		ended <- err
		return ctx.Err()
	}
	_, body := startBacktest(t, jsonLines, run)
	first, err := bufio.NewReader(body).ReadString('\n')
	err = errors.Join(err, body.Close(), <-ended)
	if err != nil || first != `{"progress":{"read":0,"total":7,"matches":0}}`+"\n" {
		t.Errorf("got %q (%v)", first, err)
	}

	server, body := startBacktest(t, jsonLines, run)
	err = server.Shutdown(t.Context())
	if reply, _ := io.ReadAll(body); err != nil || !strings.HasSuffix(string(reply), `{"error":"cepd is stopping"}`+"\n") {
		t.Errorf("got %s (%v)", reply, err)
	}
}
