package logline

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/netip"
	"strings"
)

var errNotAccess = errors.New(`not a common or combined web log, which begins IP - USER [TIME] "REQUEST" STATUS BYTES; ` +
	"for another layout, give parse (--parse) a regular expression")

// accessEntry is the parts of a line, with their escapes. Those that it lacks are nil.
type accessEntry struct {
	vhost, ip, user, ts, request, status, size, referrer, agent []byte
	// strayQuotes says that a part may hold a quote that is not escaped.
	strayQuotes bool
}

func appendAccess(dst, line []byte) ([]byte, error) {
	var e accessEntry
	if !e.cut(line) {
		return dst, errNotAccess
	}
	p := plainBesideQuotes(line) && plain(!e.strayQuotes)
	if !p {
		e.user, e.request, e.referrer, e.agent = Unescape(e.user), Unescape(e.request), Unescape(e.referrer), Unescape(e.agent)
	}
	method, path := splitRequest(e.request)
	dst = p.appendOptional(append(dst, `{"ip":`...), e.ip)
	dst = p.appendOptional(append(dst, `,"user":`...), e.user)
	dst = p.appendText(append(dst, `,"ts":`...), e.ts)
	dst = p.appendOptional(append(dst, `,"method":`...), method)
	dst = p.appendOptional(append(dst, `,"path":`...), path)
	dst = p.appendCount(append(dst, `,"status":`...), e.status)
	dst = p.appendCount(append(dst, `,"bytes":`...), e.size)
	dst = p.appendOptional(append(dst, `,"referrer":`...), e.referrer)
	dst = p.appendOptional(append(dst, `,"agent":`...), e.agent)
	if e.vhost != nil {
		dst = p.appendText(append(dst, `,"vhost":`...), e.vhost)
	}
	return append(dst, '}'), nil
}

// cut reads the common log format, and the two fields that the combined one adds. It passes over whatever follows.
func (e *accessEntry) cut(line []byte) bool {
	// The client chooses the user's name, which may hold spaces and brackets, but no quote that is not escaped.
	end := bytes.IndexByte(line, '"') - len("] ")
	if end < 0 || string(line[end:end+2]) != "] " {
		end, e.strayQuotes = bytes.Index(line, []byte(`] "`)), true
	}
	if end < 0 {
		return false
	}
	head, rest := line[:end], line[end+len(`] "`):]
	open := end - len("[02/Jan/2006:15:04:05 -0700")
	if open < 0 || head[open] != '[' || head[open+3] != '/' {
		open = bytes.LastIndexByte(head, '[')
	}
	if open < 1 || head[open-1] != ' ' {
		return false
	}
	var identity []byte
	e.ts = head[open+1:]
	e.ip, head = cutWord(head[:open-1])
	identity, e.user = cutShortWord(head)
	if len(identity) == 0 {
		return false
	}
	if string(identity) != "-" && bytes.IndexByte(e.user, ' ') >= 0 { // a field more
		if !isVirtualHost(e.ip) || !isAddress(identity) {
			return false
		}
		e.vhost, e.ip = e.ip, identity
		_, e.user = cutShortWord(e.user)
	}
	if string(e.user) == `""` {
		e.user = nil
	}
	e.status, rest = cutShortWord(e.cutRequest(rest))
	e.size, rest = cutShortWord(rest)
	if len(rest) > 0 && rest[0] == '"' {
		e.referrer, rest = e.cutHeader(rest[1:])
	}
	if len(rest) > 0 && rest[0] == '"' {
		e.agent, _ = e.cutHeader(rest[1:])
	}
	return allDigits(e.size) || string(e.size) == "-"
}

// isVirtualHost tells a server's name, with or without its port, from the addresses of proxies that some logs begin with.
func isVirtualHost(word []byte) bool {
	return len(word) > 0 && string(word) != "-" && word[len(word)-1] != ',' && !isAddress(word)
}

func isAddress(word []byte) bool {
	_, err := netip.ParseAddr(string(word))
	return err == nil
}

// cutHeader is cutQuoted for a referrer or an agent, in which some servers leave quotes unescaped.
func (e *accessEntry) cutHeader(text []byte) (header, rest []byte) {
	header, rest = cutQuoted(text)
	after := len(header) + 1
	if after >= len(text) || text[after] == ' ' {
		return header, rest
	}
	end := bytes.Index(text[after:], []byte(`" "`))
	if end < 0 {
		end = bytes.LastIndexByte(text[after:], '"')
	}
	if end < 0 {
		return header, rest
	}
	e.strayQuotes = true
	return text[:after+end], skipSpaces(text[after+end+1:])
}

// cutRequest returns the text from the status on, or nil. Some servers leave quotes in a request unescaped.
func (e *accessEntry) cutRequest(text []byte) []byte {
	for from := 0; from < len(text); {
		part, rest := cutQuoted(text[from:])
		from += len(part) + 1
		if len(rest) > 3 && countDigits(rest[:4]) == 3 && rest[3] == ' ' || len(rest) > 1 && string(rest[:2]) == "- " {
			e.request = text[:from-1]
			return rest
		}
		e.strayQuotes = true
	}
	return nil
}

// cutQuoted returns the text before the closing quote, or all of a line that is cut off, and the next field on.
func cutQuoted(text []byte) (quoted, rest []byte) {
	for end := 0; ; end++ {
		n := bytes.IndexByte(text[end:], '"')
		if n < 0 {
			return text, nil
		}
		end += n
		backslashes := 0
		for backslashes < end && text[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return text[:end], skipSpaces(text[end+1:])
		}
	}
}

// splitRequest returns nothing for what is no request, such as a TLS handshake on a plain port.
func splitRequest(request []byte) (method, path []byte) {
	method, path = cutShortWord(request)
	for _, c := range method {
		if (c|0x20)-'a' > 'z'-'a' && c != '-' && c != '_' {
			return nil, nil
		}
	}
	if last := len(path) - len(" HTTP/1.1"); last >= 0 && string(path[last:last+len(" HTTP/")]) == " HTTP/" {
		return method, path[:last]
	}
	if last := bytes.LastIndexByte(path, ' '); last >= 0 && bytes.HasPrefix(path[last:], []byte(" HTTP/")) {
		return method, path[:last]
	}
	if len(path) == 0 || path[0] != '/' {
		return nil, nil
	}
	return method, path
}

// Unescape undoes the escapes of Apache, nginx and Zeek, such as \" and \x22. Any other backslash stays.
func Unescape(text []byte) []byte {
	const escaped, meant = `"\ntrbv`, "\"\\\n\t\r\b\v"
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		if rest := text[i+1:]; c[0] == '\\' && len(rest) > 0 {
			if at := strings.IndexByte(escaped, rest[0]); at >= 0 {
				c[0] = meant[at]
				i++
			} else if rest[0] == 'x' && len(rest) >= len("x22") {
				n, _ := hex.Decode(c[:], rest[1:3]) // it writes nothing for other characters
				i += n * len("x22")
			}
		}
		plain = append(plain, c[0])
	}
	return plain
}
