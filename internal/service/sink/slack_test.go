package sink

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// slackTexts returns the texts of a record's message by the type of their block, after checking Slack's limits.
func slackTexts(t *testing.T, r record) map[string][]string {
	t.Helper()
	var post slackPost
	if err := json.Unmarshal(slackMessage(r), &post); err != nil || post.Markdown || len(post.Blocks) > 50 {
		t.Fatalf("%v: %+v", err, post)
	}
	texts, limits := map[string][]string{"text": {post.Text}}, map[string]int{"header": 150, "section": 2000, "context": 3000}
	for _, block := range post.Blocks {
		parts := append(block.Fields, block.Elements...) //nolint:gocritic // the block is a copy
		if block.Type == "header" {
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
		wantEqual(t, texts["section"][slackFields-1], "…: and 71 more in the record")
		if all := entity.ReplaceAllString(fmt.Sprint(texts), ""); strings.ContainsAny(all, "<>&\uFFFD") {
			t.Fatalf("not escaped, or cut in the wrong place: %s", all)
		}
	}
}
