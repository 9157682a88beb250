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
	FormatCSV  = "csv"
	FormatZeek = "zeek"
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
			if !slices.Contains([]string{"", "json", logline.Text, logline.Logfmt, FormatCSV, FormatZeek}, s.Format) {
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
			if problems := s.Input().Validate(); len(problems) > 0 {
				return errors.New(problems[0].Message)
			}
			return nil
		},
	}
)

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
		return engine.Input{}
	}
	return engine.Input{Format: s.Format, Parse: s.Parse}
}

// checkStreamFormats refuses what a service cannot read.
func (c Config) checkStreamFormats() error {
	for _, s := range c.Sources {
		if s.Format == FormatCSV || s.Format == FormatZeek {
			return fmt.Errorf("source %s: the format %s has a header, so it is for files only; send json, text or logfmt", s.Name, s.Format)
		}
	}
	return nil
}
