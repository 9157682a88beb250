package sink

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
)

// slackTexts returns the texts of a record's message by the type of their block, after checking Slack's limits.
func slackTexts(t *testing.T, r record) map[string][]string {
	t.Helper()
	var post slackPost
	if err := json.Unmarshal(slackMessage(r, ""), &post); err != nil || post.Markdown || len(post.Blocks) > 50 {
		t.Fatalf("%v: %+v", err, post)
	}
	texts, limits := map[string][]string{"text": {post.Text}}, map[string]int{"header": 150, "section": 2000, "context": 3000}
	for _, block := range post.Blocks {
		parts := append(block.Fields, block.Elements...) //nolint:gocritic // the block is a copy
		if block.Text.Type != "" {
			parts = append(parts, block.Text)
		}
		for _, part := range parts {
			if n := utf8.RuneCountInString(part.Text); part.Type != "plain_text" || n == 0 || n > limits[block.Type] || len(parts) > 10 {
				t.Fatalf("Slack would not take %+v", block)
			}
			texts[block.Type] = append(texts[block.Type], part.Text)
		}
	}
	return texts
}

func TestSlackMessage(t *testing.T) {
	t.Parallel()
	r := recordFrom(t, `{"id":"1","kind":"match","rule":"refund","key":"ann@example.com","time":"2026-03-01T10:00:00Z","events":{"a":[{}]},
		"data":{"lost":180,"note":"<!channel> & @here\nbye"},"labels":{"severity":"high"},"suppressed":0,"firing":true}`)
	wantEqual(t, slackTexts(t, r), map[string][]string{
		"text":    {"🔴 refund: firing for ann@example.com"},
		"header":  {"🔴 refund: firing for ann@example.com"},
		"section": {"lost: 180", "note: &lt;!channel&gt; &amp; @\u200bhere bye", "time: 2026-03-01T10:00:00Z"},
		"context": {"record 1 · severity: high"},
	})
}

func TestSlackMessageOfAHugeRecordFitsAndPingsNobody(t *testing.T) {
	t.Parallel()
	entity := regexp.MustCompile(`&(amp|lt|gt);`)
	for padding := range 12 {
		long := strings.Repeat("x", padding) + strings.Repeat("é<!channel>&", 500)
		data := map[string]string{}
		for i := range 100 {
			data[fmt.Sprint("<@U", i, ">")] = long
		}
		r := recordFrom(t, fmt.Sprintf(`{"id":"1","kind":"match","rule":"r","key":[%q],"data":%s,"labels":%[2]s}`, long, encode(data)))
		texts := slackTexts(t, r)
		wantEqual(t, texts["section"][slackFields], "…: and 71 more in the record")
		if all := entity.ReplaceAllString(fmt.Sprint(texts), ""); strings.ContainsAny(all, "<>&\uFFFD") {
			t.Fatalf("not escaped, or cut in the wrong place: %s", all)
		}
	}
}

func TestSlackLeadsWithTheMessageAndCallsOnlyARecoveryGoodNews(t *testing.T) {
	t.Parallel()
	r := recordFrom(t, `{"id":"1","kind":"match","rule":"down","key":"db","message":"<http://x|db> is *down*","data":{"n":1},"firing":true}`)
	r.description, r.position = "No heartbeat for 5m.", 7
	var post slackPost
	must(t, json.Unmarshal(slackMessage(r, "https://cepd.example/"), &post))
	wantEqual(t, post.Blocks, []slackBlock{
		{Type: "header", Text: slackText{Type: "plain_text", Text: "🔴 &lt;http://x|db&gt; is *down*", Emoji: new(false)}},
		{Type: "section", Text: slackText{Type: "plain_text", Text: "No heartbeat for 5m.", Emoji: new(false)}},
		{Type: "section", Text: slackText{Type: "mrkdwn", Text: "<https://cepd.example/#/records?id=1|Open in cepd>", Verbatim: true}},
		{Type: "context", Elements: []slackText{{Type: "plain_text", Text: "down: firing for db · record 1", Emoji: new(false)}}},
	})
	reminder := recordFrom(t, `{"id":"1","kind":"reminder","rule":"down","key":"db","message":"db is down"}`)
	wantEqual(t, slackTexts(t, reminder)["header"], []string{"🔴 Still firing: db is down"})
	for _, reason := range append(slices.Collect(maps.Keys(endings)), "recovered", "", "of a newer cepd") {
		text := fmt.Sprint(slackTexts(t, recordFrom(t, fmt.Sprintf(`{"id":"1","kind":"resolved","rule":"down","key":"db","reason":%q}`, reason))))
		good := strings.Contains(text, "✅")
		if good != (reason == "recovered") || good == strings.Contains(text, "down: ended") || strings.Contains(text, "resolved") {
			t.Errorf("%q: %s", reason, text)
		}
	}
}

func TestSlackGetsOneMessageASecondAndAFloodAsDigests(t *testing.T) {
	t.Parallel()
	const flood = 300
	f := newFixture(t)
	f.service.PublicURL = "https://cepd.example"
	s := f.open(config.Sink{Format: "slack"})
	f.store("match", "first", `"rule":"r","key":"first"`)
	f.run(s)
	f.await(s, figures{delivered: 1})
	f.matches(numbered(flood)...)
	f.store("match", "rare", `"rule":"rare","message":"<!channel> the newest"`)
	f.await(s, figures{delivered: flood + 2})

	got, told := f.received(), 0
	for i, r := range got {
		if i > 0 && r.at.Sub(got[i-1].at) < time.Second {
			t.Errorf("message %d came %v after the last", i, r.at.Sub(got[i-1].at))
		}
		records := 1
		if r.id == "" {
			_, err := fmt.Sscanf(r.body, `{"text":"Digest: %d`, &records)
			must(t, err)
			if link := fmt.Sprintf("/#/records?after=%d&amp;before=%d|", told, told+records); !strings.Contains(r.body, link) {
				t.Errorf("no link %s in %s", link, r.body)
			}
		}
		told += records
	}
	wantEqual(t, told, flood+2)
	if last := got[len(got)-1].body; len(got) > flood/floodRecords || !strings.Contains(last, "&lt;!channel&gt; the newest") {
		t.Errorf("%d messages, the last being %s", len(got), last)
	}
}

func TestADigestThatWasNotTakenIsSentAfterARestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.open(config.Sink{Format: "slack"})
	f.answerStatus(http.StatusBadGateway)
	f.matches(numbered(50)...)
	stop := f.run(s)
	f.await(s, figures{pending: 50})
	stop()
	stop = f.run(s)
	natstest.WaitFor(t, "a digest", func() bool { return slices.ContainsFunc(f.received(), func(r request) bool { return r.id == "" }) })
	stop()
	f.answerWith(nil)
	s = f.open(config.Sink{Format: "slack"})
	f.run(s)
	f.await(s, figures{delivered: 50})
	got := f.received()
	if last := got[len(got)-1].body; !strings.Contains(last, "Digest: 50 records of r: match") || !strings.Contains(last, "positions 1 to 50") {
		t.Errorf("got %s", last)
	}
}
