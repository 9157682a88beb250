package logline

import (
	"bytes"
	"errors"
	"regexp"
)

var errNotSyslog = errors.New("not syslog: the line does not begin with a stamp such as Jan  2 15:04:05 or 2026-01-02T15:04:05Z, and a host")

// priorityInWords is what BusyBox writes between the host and the tag.
var priorityInWords = regexp.MustCompile(`^[a-z]+[0-7]?\.(emerg|alert|crit|err|warn|warning|notice|info|debug)$`)

// syslogEntry is the parts of a line. Those that it lacks are nil.
type syslogEntry struct{ ts, host, program, pid, message []byte }

func appendSyslog(dst, line []byte) ([]byte, error) {
	e, ok := cutSyslog(line)
	if !ok {
		return dst, errNotSyslog
	}
	p := plainBesideQuotes(line) && bytes.IndexByte(line, '"') < 0
	dst = p.appendOptional(append(dst, `{"ts":`...), e.ts)
	dst = p.appendOptional(append(dst, `,"host":`...), e.host)
	dst = p.appendOptional(append(dst, `,"program":`...), e.program)
	dst = p.appendCount(append(dst, `,"pid":`...), e.pid)
	return append(p.appendText(append(dst, `,"message":`...), e.message), '}'), nil
}

// cutSyslog reads a line as syslog daemons and journalctl write it, or as RFC 3164 and RFC 5424 send it.
// The module go-syslog takes ten times as long as BenchmarkSyslog, and refuses the stamps of journalctl that end in +0100.
func cutSyslog(line []byte) (e syslogEntry, ok bool) {
	line = skipPriority(bytes.TrimRight(line, " "))
	if rest, versioned := bytes.CutPrefix(line, []byte("1 ")); versioned {
		return cutRFC5424(rest)
	}
	size := stampSize(line)
	if size == 0 || size == len(line) || line[size] != ' ' {
		return e, false
	}
	e.ts, line = line[:size], skipSpaces(line[size:])
	// A message that has not left its machine has the program's tag in place of a host.
	if host, rest := cutWord(line); len(host) > 0 && host[len(host)-1] != ':' {
		e.host, line = host, rest
	}
	e.program, e.pid, e.message = cutTag(line)
	if e.program == nil || bytes.IndexByte(e.program, ' ') >= 0 {
		if word, rest := cutWord(line); priorityInWords.Match(word) {
			e.program, e.pid, e.message = cutTag(rest)
		}
	}
	return e, e.host != nil || e.program != nil
}

// skipPriority also drops the length that RFC 6587 puts before it.
func skipPriority(line []byte) []byte {
	if digits := countDigits(line); digits > 0 && bytes.HasPrefix(line[digits:], []byte(" <")) {
		line = line[digits+1:]
	}
	if len(line) > 0 && line[0] == '<' {
		if end := 1 + countDigits(line[1:]); end > 1 && end < len(line) && line[end] == '>' {
			return skipSpaces(line[end+1:])
		}
	}
	return line
}

// stampSize returns the length of the stamp at the front, or 0. It goes by the shape alone: reading the time checks the rest.
func stampSize(line []byte) int {
	if len(line) < len("Jan 2 15:04:05") {
		return 0
	}
	if isDigit(line[0]) {
		const date = len("2006-01-02")
		clock, _ := cutWord(line[date+1:])
		// macOS writes a space for the T. Without its offset, that is the stamp of any program's own log.
		if line[4] != '-' || !isClock(clock) || line[date] != 'T' && (line[date] != ' ' || !bytes.ContainsAny(clock, "+-")) {
			return 0
		}
		return date + 1 + len(clock)
	}
	rest := skipSpaces(line[3:])
	day := countDigits(rest)
	if line[3] != ' ' || day == 0 || day > 2 {
		return 0
	}
	rest = skipSpaces(rest[day:])
	if countDigits(rest) == len("2006") { // as network devices add
		rest = skipSpaces(rest[len("2006"):])
	}
	if !isClock(rest) {
		return 0
	}
	rest = rest[len("15:04:05"):]
	if len(rest) > 0 && rest[0] == '.' {
		rest = rest[1+countDigits(rest[1:]):]
	}
	return len(line) - len(rest)
}

func isClock(text []byte) bool {
	return len(text) >= len("15:04:05") && text[2] == ':' && text[5] == ':' && isDigit(text[0]) && isDigit(text[7])
}

// cutTag takes "program[pid]: " or "program: " off a message, which may have neither.
func cutTag(text []byte) (program, pid, message []byte) {
	const longestTag = 128
	spaced := false // a name with spaces is told from prose only by its pid and colon
	for i, c := range text[:min(len(text), longestTag)] {
		switch c {
		case ' ':
			spaced = true
		case ':':
			if spaced || i == 0 {
				return nil, nil, text
			}
			if i+1 == len(text) || text[i+1] == ' ' {
				return text[:i], nil, skipSpaces(text[i+1:])
			}
		case '[':
			end := bytes.IndexByte(text[i:], ']')
			if i == 0 || end < 0 {
				return nil, nil, text
			}
			pid = text[i+1 : i+end]
			rest, hasColon := bytes.CutPrefix(text[i+end+1:], []byte(":"))
			if allDigits(pid) && (hasColon || !spaced) || hasColon && !spaced {
				return text[:i], pid, skipSpaces(rest)
			}
			return nil, nil, text
		}
	}
	return nil, nil, text
}

// cutRFC5424 reads what follows the version. Structured data stays at the front of the message.
func cutRFC5424(line []byte) (e syslogEntry, ok bool) {
	e.ts, line = cutWord(line)
	e.host, line = cutWord(line)
	e.program, line = cutWord(line)
	e.pid, line = cutWord(line)
	_, e.message = cutWord(line) // the message's type
	if data, rest := cutWord(e.message); string(data) == "-" {
		e.message = trim(rest)
	} else if !bytes.HasPrefix(data, []byte("[")) { // Heroku leaves the structured data out
		return e, len(data) > 0 && stampSize(e.ts) > 0
	}
	return e, string(e.ts) == "-" || stampSize(e.ts) > 0
}
