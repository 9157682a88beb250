// Package cloudevent reads and writes the headers that hold a CloudEvent's attributes in binary mode. HTTP and NATS encode them alike.
package cloudevent

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

const contentTypeHeader = "ce-datacontenttype"

var (
	quotedText  = regexp.MustCompile(`^"((?:[^"\\]|\\.)*)"$`)
	escapedByte = regexp.MustCompile(`\\(.)`)
)

// Decode undoes quoting and percent-encoding. A stray % shows that the sender does not encode.
func Decode(value string) string {
	if !strings.ContainsAny(value, `"%`) {
		return value
	}
	if quoted := quotedText.FindStringSubmatch(value); quoted != nil {
		value = escapedByte.ReplaceAllString(quoted[1], "$1")
	}
	if decoded, err := url.PathUnescape(value); err == nil {
		return decoded
	}
	return value
}

func encode(value string) string {
	var encoded []byte
	for _, b := range []byte(value) {
		if b <= ' ' || b > '~' || b == '"' || b == '%' {
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		} else {
			encoded = append(encoded, b)
		}
	}
	return string(encoded)
}

func isAttribute(name string) bool { return len(name) > 3 && strings.EqualFold(name[:3], "ce-") }

// AddContentType gives an event's attributes the one that senders put in the header Content-Type, unless they have it.
func AddContentType(headers map[string][]string, contentType string) {
	isEvent := false
	for name := range headers {
		if strings.EqualFold(name, contentTypeHeader) {
			return
		}
		isEvent = isEvent || isAttribute(name)
	}
	if isEvent && contentType != "" {
		headers[contentTypeHeader] = []string{contentType}
	}
}

// FromNATS decodes the attributes among a message's headers, in place. A value that would not be UTF-8 stays as it was sent.
func FromNATS(headers map[string][]string) map[string][]string {
	var contentType string
	for name, values := range headers {
		if len(values) > 0 && strings.EqualFold(name, "content-type") {
			contentType = max(contentType, values[0]) // the same one on every reading, however often it is given
		}
		for i := 0; i < len(values) && isAttribute(name); i++ {
			if decoded := Decode(values[i]); utf8.ValidString(decoded) {
				values[i] = decoded
			}
		}
	}
	if contentType != "" {
		AddContentType(headers, contentType)
	}
	return headers
}

// ToNATS returns a copy of the headers with their attributes encoded.
func ToNATS(headers map[string][]string) map[string][]string {
	if len(headers) == 0 {
		return headers
	}
	encoded := make(map[string][]string, len(headers))
	for name, values := range headers {
		for _, value := range values {
			if isAttribute(name) {
				value = encode(value)
			}
			encoded[name] = append(encoded[name], value)
		}
	}
	return encoded
}
