package sink

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/cepd/cepd/internal/text/quantity"
)

// Slack's limits are in characters, so the same number of bytes always fits. Fields stay far below its 2,000, to be readable.
const (
	slackHeaderBytes   = 150
	slackTextBytes     = 300
	slackFieldBytes    = 500
	slackFooterBytes   = 2000
	slackSectionFields = 10
	slackFields        = 30
	slackSectionBytes  = 1000
	slackGroups        = 20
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
	Type string `json:"type"`
	Text string `json:"text"`
	// Slack refuses Emoji in markup, and Verbatim in plain text.
	Emoji    *bool `json:"emoji,omitempty"`
	Verbatim bool  `json:"verbatim,omitempty"`
}

var noEmoji = false

// slackMessage lays a record out as its title, its rule's description, a link, and a footer of labels.
// Its fields are shown only if it has no message to say what matters.
func slackMessage(r record, l links) []byte {
	post := newSlackPost(r.icon() + r.title())
	post.addText(r.ending())
	post.addText(r.description)
	post.addLink(l.toRecord(r), "Open in cepd")
	footer := []string{"record " + r.ID}
	if r.Message == "" {
		post.addFields(r)
	} else {
		footer = []string{shorten(r.headline(), slackFieldBytes), "record " + r.ID}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
		footer = append(footer, name+": "+r.Labels[name])
	}
	post.Blocks = append(post.Blocks, slackBlock{Type: "context", Elements: []slackText{plainText(strings.Join(footer, " · "), slackFooterBytes)}})
	return encode(post)
}

// slackDigest says how many records there are, and gives each group a line.
func slackDigest(s summary, l links) []byte {
	groups := s.newestFirst()
	title := quantity.Count(s.records, "record", "records")
	if len(groups) == 1 {
		title += " of " + groups[0].name
	}
	post := newSlackPost("Digest: " + title)
	shown := 0
	for _, g := range groups[:min(len(groups), slackGroups)] {
		line := fmt.Sprint(g.name, " × ", g.records)
		slices.Reverse(g.examples)
		if len(g.examples) > 0 {
			line += ". Newest: " + strings.Join(g.examples, " · ")
		}
		post.addText(line)
		shown += g.records
	}
	if shown < s.records {
		post.addText(fmt.Sprintf("And %d more of other rules or kinds.", s.records-shown))
	}
	if link := l.toRecords(s); link != "" {
		post.addLink(link, "See them in cepd")
	} else if s.first > 0 {
		post.addText(fmt.Sprintf("They are at the positions %d to %d of the stream CEP.", s.first, s.last))
	}
	return encode(post)
}

// newSlackPost repeats a title below the header if that is too short for it.
func newSlackPost(title string) *slackPost {
	header := plainText(title, slackHeaderBytes)
	post := &slackPost{Text: slackEscape(title, slackTextBytes), Blocks: []slackBlock{{Type: "header", Text: header}}}
	if header != plainText(title, slackSectionBytes) {
		post.addText(title)
	}
	return post
}

func (p *slackPost) addText(text string) {
	if strings.TrimSpace(text) != "" {
		p.Blocks = append(p.Blocks, slackBlock{Type: "section", Text: plainText(strings.TrimSpace(text), slackSectionBytes)})
	}
}

// addLink adds the only text that Slack reads as markup. Nothing of an event is in it.
func (p *slackPost) addLink(url, label string) {
	if url != "" {
		link := slackText{Type: "mrkdwn", Text: "<" + strings.ReplaceAll(url, "&", "&amp;") + "|" + label + ">", Verbatim: true}
		p.Blocks = append(p.Blocks, slackBlock{Type: "section", Text: link})
	}
}

func (p *slackPost) addFields(r record) {
	data, others := r.fields()
	if room := slackFields - len(others); len(data) > room {
		data = append(data[:room-1], field{ellipsis, fmt.Sprintf("and %d more in the record", len(data)-room+1)})
	}
	for fields := range slices.Chunk(append(data, others...), slackSectionFields) {
		section := slackBlock{Type: "section"}
		for _, f := range fields {
			section.Fields = append(section.Fields, plainText(f.name+": "+f.text, slackFieldBytes))
		}
		p.Blocks = append(p.Blocks, section)
	}
}

func plainText(text string, limit int) slackText {
	return slackText{Type: "plain_text", Text: slackEscape(text, limit), Emoji: &noEmoji}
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
