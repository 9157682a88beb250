package sink

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/cepd/cepd/engine"
)

// Slack counts characters, so as many bytes always fit. Fields are kept far below its 2,000, to stay readable.
const (
	slackHeaderBytes   = 150
	slackTextBytes     = 300
	slackFieldBytes    = 500
	slackFooterBytes   = 2000
	slackSectionFields = 10
	slackFields        = 30
)

type slackPost struct {
	// Text is what a notification shows.
	Text        string       `json:"text"`
	Markdown    bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     slackText   `json:"text,omitzero"`
	Fields   []slackText `json:"fields,omitempty"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

// slackMessage lays a record out as a headline, its facts in two columns, and a footer of labels.
func slackMessage(r record) []byte {
	headline := r.headline()
	switch {
	case r.Firing:
		headline = "🔴 " + headline
	case r.Kind == engine.Resolved:
		headline = "✅ " + headline
	}
	post := slackPost{
		Text:   slackEscape(headline, slackTextBytes),
		Blocks: []slackBlock{{Type: "header", Text: plainText(headline, slackHeaderBytes)}},
	}
	data, others := r.facts()
	if room := slackFields - len(others); len(data) > room {
		data = append(data[:room-1], fact{ellipsis, fmt.Sprintf("and %d more in the record", len(data)-room+1)})
	}
	for facts := range slices.Chunk(append(data, others...), slackSectionFields) {
		section := slackBlock{Type: "section"}
		for _, f := range facts {
			section.Fields = append(section.Fields, plainText(f.name+": "+f.text, slackFieldBytes))
		}
		post.Blocks = append(post.Blocks, section)
	}
	footer := []string{"record " + r.ID}
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		footer = append(footer, name+": "+r.Labels[name])
	}
	post.Blocks = append(post.Blocks, slackBlock{Type: "context", Elements: []slackText{plainText(strings.Join(footer, " · "), slackFooterBytes)}})
	return encode(post)
}

func plainText(text string, limit int) slackText {
	return slackText{Type: "plain_text", Text: slackEscape(text, limit)}
}

// slackEscape returns a line of at most limit bytes that mentions nobody and links nowhere under another name.
func slackEscape(text string, limit int) string {
	var escaped strings.Builder
	fits, previous := 0, ' '
	for _, r := range text {
		switch {
		case r == '&':
			escaped.WriteString("&amp;")
		case r == '<':
			escaped.WriteString("&lt;")
		case r == '>':
			escaped.WriteString("&gt;")
		case r == '@' && !unicode.IsLetter(previous) && !unicode.IsDigit(previous):
			escaped.WriteString("@\u200b") // other chats that take this format ping for a bare @channel
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			escaped.WriteByte(' ')
		default:
			escaped.WriteRune(r)
		}
		if escaped.Len() > limit {
			return escaped.String()[:fits] + ellipsis
		}
		if previous = r; escaped.Len() <= limit-len(ellipsis) {
			fits = escaped.Len()
		}
	}
	return escaped.String()
}
