package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
)

// serveStream serves a stream that sends a cursor and a record, and then waits. ended gets an item when a stream ends.
func serveStream(t *testing.T) (server *httptest.Server, ended chan struct{}) {
	ended = make(chan struct{}, 2*maxFollowers)
	service := &fake{follow: func(ctx context.Context, _ RecordQuery, send func(uint64, json.RawMessage) error) error {
		defer func() { ended <- struct{}{} }()
		if err := send(4, nil); err != nil {
			return err
		}
		if err := send(5, []byte("{\n  \"a\": 1\n}")); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}}
	server = httptest.NewUnstartedServer(nil)
	server.Config = NewServer(service.service(), Access{})
	server.Start()
	t.Cleanup(server.Close)
	return server, ended
}

func openStream(t *testing.T, server *httptest.Server, method string) (status int, contentType string, body io.ReadCloser) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, server.URL+"/v1/records/stream", nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, response.Header.Get("Content-Type"), response.Body
}

func TestAStreamSendsEachFrameAtOnceAndEndsWithTheServer(t *testing.T) {
	server, _ := serveStream(t)
	_, contentType, body := openStream(t, server, http.MethodGet)
	const want = "id: 4\n\nid: 5\ndata: {\"a\":1}\n\n"
	got := make([]byte, len(want))
	if _, err := io.ReadFull(body, got); err != nil || string(got) != want || contentType != "text/event-stream" {
		t.Fatalf("got %s %q, %v", contentType, got, err)
	}
	if err := server.Config.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if rest, err := io.ReadAll(body); err != nil || len(rest) > 0 {
		t.Errorf("after the shutdown came %q, %v", rest, err)
	}
}

func TestAHeadRequestKeepsNoStreamOpen(t *testing.T) {
	server, ended := serveStream(t)
	status, contentType, _ := openStream(t, server, http.MethodHead)
	if status != http.StatusOK || contentType != "text/event-stream" || len(ended) != 1 {
		t.Errorf("got %d %s, and %d streams have ended", status, contentType, len(ended))
	}
}

func TestOpenStreamsAreLimitedAndAClientThatLeavesMakesRoom(t *testing.T) {
	server, ended := serveStream(t)
	var last io.Closer
	for i := range maxFollowers {
		status, _, body := openStream(t, server, http.MethodGet)
		if status != http.StatusOK {
			t.Fatalf("stream %d got %d", i+1, status)
		}
		last = body
	}
	hasRoom := func() bool {
		status, _, body := openStream(t, server, http.MethodGet)
		body.Close()
		return status != http.StatusServiceUnavailable
	}
	if hasRoom() {
		t.Fatal("a stream over the limit was opened")
	}
	last.Close()
	<-ended
	for !hasRoom() { // the handler gives up its room just after Follow has returned
		runtime.Gosched()
	}
}

func TestWhereAStreamStarts(t *testing.T) {
	for _, c := range []struct{ query, lastEventID, want string }{
		{"", "", "Follow match a 0 true"},
		{"&after=0", "", "Follow match a 0 false"},
		{"", "7", "Follow match a 7 false"},
		{"&after=3", "7", "Follow match a 7 false"},
	} {
		service := &fake{}
		service.request("GET /v1/records/stream?kind=match&rule=a"+c.query, "", "Last-Event-ID", c.lastEventID)
		if service.call != c.want {
			t.Errorf("%+v: called %q", c, service.call)
		}
	}
}

func TestABrowserIsToldToTryAgainInPlaceOfA503(t *testing.T) {
	service := &fake{follow: func(context.Context, RecordQuery, func(uint64, json.RawMessage) error) error {
		return errors.New("NATS\nis down")
	}}
	reply := service.request("GET /v1/records/stream", "", "Accept", "text/event-stream")
	if reply.Code != http.StatusOK || reply.Header().Get("Content-Type") != "text/event-stream" || reply.Body.String() != ": NATS is down\nretry: 2000\n\n" {
		t.Errorf("got %d %q", reply.Code, reply.Body)
	}
	if reply := service.request("GET /v1/records/stream?after=x", "", "Accept", "text/event-stream"); reply.Code != http.StatusBadRequest {
		t.Errorf("a bad request got %d", reply.Code)
	}
	if reply := service.request("GET /v1/records/stream", ""); reply.Code != http.StatusServiceUnavailable {
		t.Errorf("another client got %d", reply.Code)
	}
}
