package sink

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/cepd/cepd/engine"
)

// Slack's limits are in characters, so the same number of bytes always fits. Fields stay far below its 2,000, to be readable.
const (
	slackHeaderBytes   = 150
	slackTextBytes     = 300
	slackFieldBytes    = 500
	slackFooterBytes   = 2000
	slackSectionFields = 10
	slackFields        = 30
)

// slackCode matches one of Slack's error codes, such as channel_is_archived.
var slackCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

func slackErrorCode(reply []byte) (code string, blamesSettings bool) {
	code = string(slackCode.Find(reply))
	return code, code == "invalid_token"
}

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

// slackMessage lays a record out as a headline, its fields in two columns, and a footer of labels.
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
	data, others := r.fields()
	if room := slackFields - len(others); len(data) > room {
		data = append(data[:room-1], field{ellipsis, fmt.Sprintf("and %d more in the record", len(data)-room+1)})
	}
	for fields := range slices.Chunk(append(data, others...), slackSectionFields) {
		section := slackBlock{Type: "section"}
		for _, f := range fields {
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

// slackEscape returns a line of at most limit bytes that cannot mention a user or disguise a link.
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
		previous = r
		if escaped.Len() <= limit-len(ellipsis) {
			fits = escaped.Len()
		}
	}
	return escaped.String()
}
