// Package logline turns a line of a log into an event's JSON. Start at [New].
//
// A line is read without regard to those before it, so any goroutine can take any line, and a replay reads it alike.
// No error quotes the line, which may hold a redacted value.
package logline

import (
	"bytes"
	"errors"

	"github.com/cepd/cepd/internal/text/charset"
)

// The formats of lines, and the names that stand in place of a regular expression.
const (
	Text   = "text"
	Logfmt = "logfmt"

	Syslog = "syslog"
	Access = "access"
)

// Parser appends the JSON object that a line stands for. It leaves bytes that are not UTF-8 for its caller to repair.
// Any number of goroutines may call it at once.
type Parser func(dst, line []byte) ([]byte, error)

// New returns the parser for a source's settings format and parse, or nil if its events are JSON.
func New(format, parse string) (Parser, error) {
	p, err := choose(format, parse)
	if p == nil {
		return nil, err
	}
	return func(dst, line []byte) ([]byte, error) { return p(dst, trim(line)) }, nil
}

func choose(format, parse string) (Parser, error) {
	switch {
	case parse != "" && format != "" && format != Text:
		return nil, errors.New("parse reads lines of text, so it goes with no other format")
	case parse == Syslog:
		return appendSyslog, nil
	case parse == Access:
		return appendAccess, nil
	case parse != "":
		return compileGroups(parse)
	case format == Text:
		return appendMessage, nil
	case format == Logfmt:
		return appendLogfmt, nil
	case format == "" || format == "json":
		return nil, nil
	}
	return nil, errors.New("write json, text or logfmt")
}

// trim drops a line's end, a byte-order mark, and the NULs that a crash leaves in a log and some senders end a message with.
func trim(line []byte) []byte {
	if len(line) > 0 && line[0] != 0 && line[0] != charset.BOM[0] && line[len(line)-1] >= ' ' {
		return line
	}
	for len(line) > 0 && line[0] == 0 {
		line = line[1:]
	}
	end := len(line)
	for end > 0 && (line[end-1] == '\n' || line[end-1] == '\r' || line[end-1] == 0) {
		end--
	}
	return bytes.TrimPrefix(line[:end], []byte(charset.BOM))
}

func appendMessage(dst, line []byte) ([]byte, error) {
	return append(AppendText(append(dst, `{"message":`...), line), '}'), nil
}

// Advice names the setting that would read a line which is not JSON, or returns "" if the line is of no known kind.
func Advice(line []byte) string {
	const longest = 4096 // so that bad input costs little
	line, _, _ = bytes.Cut(trim(line[:min(len(line), longest)]), []byte("\n"))
	entry, ok := cutSyslog(line)
	if ok && entry.host == nil && isDigit(line[0]) && startsAsLogfmt.Match(entry.message) { // as Heroku writes it
		line = entry.message
	} else if ok && (entry.program != nil || !isDigit(line[0])) {
		return "it looks like syslog, which --parse syslog reads, or parse: syslog on a source"
	}
	if new(accessEntry).cut(line) {
		return "it looks like a web server's log, which --parse access reads, or parse: access on a source"
	}
	if startsAsLogfmt.Match(line) {
		return "it looks like logfmt, which --format logfmt reads, or format: logfmt on a source"
	}
	return ""
}
