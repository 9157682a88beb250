package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/logline"
)

// The formats that only files have. Their reader makes JSON of them.
const (
	formatCSV  = "csv"
	formatZeek = "zeek"
)

// Each of these undoes what the other has set in a lower layer. Within one layer, checkFormat refuses a pair that does not fit.
var (
	formatSetting = Setting{
		Flag:  "format",
		Usage: "`FORMAT` of the events: json, text or logfmt, and in files also csv or zeek (default: json, or csv in a file that is)",
		setSource: func(s *Source, text string) error {
			s.Format = strings.Replace(strings.ToLower(text), "jsonl", "json", 1)
			if s.Format != logline.Text {
				s.Parse = ""
			}
			if text == logline.Syslog || text == logline.Access {
				return fmt.Errorf("%s is a value of parse; write --parse %[1]s, or `parse: %[1]s` on a source", text)
			}
			if !slices.Contains([]string{"", "json", logline.Text, logline.Logfmt, formatCSV, formatZeek}, s.Format) {
				return errors.New("write json, text or logfmt, or for files csv or zeek")
			}
			return nil
		},
	}
	parseSetting = Setting{
		Flag: "parse", Usage: "make fields of each line: syslog, access, or a `REGEXP` with named groups",
		setSource: func(s *Source, text string) error {
			s.Format, s.Parse = logline.Text, text
			if text == "" {
				return errors.New("write syslog, access or a regular expression")
			}
			return checkInput(engine.Input{Parse: text})
		},
	}
)

var eventsAtSetting = Setting{
	Flag: "events-at", Usage: "`FIELD` of each JSON document whose elements are the events, such as Records",
	setSource: func(s *Source, text string) error {
		s.EventsAt = text
		return checkInput(engine.Input{EventsAt: text})
	},
}

func checkInput(in engine.Input) error {
	if problems := in.Validate(); len(problems) > 0 {
		return errors.New(problems[0].Message)
	}
	return nil
}

// checkFormat is for a format that is given beside parse.
func checkFormat(format string) error {
	if !strings.EqualFold(format, logline.Text) {
		return errors.New("it reads lines of text, so it goes with no other format")
	}
	return nil
}

// Input returns how the source's engine reads a message.
func (s Source) Input() engine.Input {
	if s.Format != logline.Text && s.Format != logline.Logfmt {
		return engine.Input{EventsAt: s.EventsAt}
	}
	return engine.Input{Format: s.Format, Parse: s.Parse}
}

// checkFormats refuses settings that do not go together, and what a service cannot read.
func (c Config) checkFormats(serve bool) error {
	for _, s := range c.Sources {
		if s.EventsAt != "" && s.Format != "" && s.Format != "json" {
			return fmt.Errorf("source %s: eventsAt (--events-at) reads JSON, so it does not go with the format %s", s.Name, s.Format)
		}
		if serve && (s.Format == formatCSV || s.Format == formatZeek) {
			return fmt.Errorf("source %s: the format %s has a header, so it is for files only; send json, text or logfmt", s.Name, s.Format)
		}
	}
	return nil
}
