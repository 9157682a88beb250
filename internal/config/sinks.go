package config

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/suggest"
	"github.com/cepd/cepd/rules"
)

// Sink is a webhook that is sent the records of its Kinds, Rules and Labels.
type Sink struct {
	Name string
	// URL may hold a secret.
	URL string
	// Format is json, slack or alertmanager.
	Format string
	// Kinds is never empty. The default is match and resolved.
	Kinds []string
	// Rules are ids. None means every rule.
	Rules []string
	// RulePlaces has the place of each of those in the file.
	RulePlaces []yamlfile.Problem
	// Labels must all be on a record.
	Labels map[string]string
	// Secret, if set, is the key of each request's HMAC signature. Only the format json has one.
	Secret string
	// Headers are added to each request, under their canonical names. They may hold secrets.
	Headers map[string]string
	// Timeout bounds one request. The default is 10s.
	Timeout time.Duration
}

var (
	sinkFormats = []string{"json", "slack", "alertmanager"}
	recordKinds = []string{
		string(engine.Match), string(engine.Resolved), string(engine.Reminder), string(engine.Timeout), string(engine.Late),
		string(engine.Invalid), string(engine.Overflow), string(engine.Gap), string(engine.Stalled),
	}
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	// ownHeaders are set by cepd for each request. A configured value would be ignored, or break the request.
	ownHeaders = []string{"Content-Length", "Transfer-Encoding", "Idempotency-Key"}
)

func (r fileReader) sinks(v yamlfile.Value) {
	r.config.Sinks = readNamed(v, "sink", r.sink, func(s Sink) string { return s.Name })
}

func (r fileReader) sink(v yamlfile.Value) Sink {
	s := Sink{Format: "json", Timeout: 10 * time.Second}
	fields := keys{
		"name":    r.checked(&s.Name, checkName),
		"url":     r.checked(&s.URL, checkWebhook),
		"format":  r.scalar(func(text string) error { s.Format = text; return checkChoice(text, sinkFormats) }),
		"kinds":   r.list(&s.Kinds, "kind", func(text string) error { return checkChoice(text, recordKinds) }),
		"rules":   r.list(&s.Rules, "rule", checkName),
		"labels":  func(v yamlfile.Value) { s.Labels = r.labels(v) },
		"secret":  r.text(&s.Secret),
		"headers": func(v yamlfile.Value) { s.Headers = r.headers(v) },
		"timeout": r.positiveDuration(&s.Timeout),
	}.section(v, "`- name: pager` with `url: http://HOST:PORT` below it")
	if v.Faulty() {
		return s
	}
	for _, key := range []string{"name", "url"} {
		if !yamlfile.Has(fields, key) {
			v.Report("the sink has no %s; add `%[1]s: %s`", key, strings.ToUpper(key))
		}
	}
	if ids, given := yamlfile.Find(fields, "rules"); given && !ids.Faulty() {
		for _, id := range ids.Items() {
			s.RulePlaces = append(s.RulePlaces, id.Place())
		}
	}
	if secret, given := yamlfile.Find(fields, "secret"); given && s.Format != "json" && slices.Contains(sinkFormats, s.Format) {
		secret.ReportKey("only the format json is signed; remove secret, and put a token under headers")
	}
	if len(s.Kinds) == 0 {
		s.Kinds = []string{string(engine.Match), string(engine.Resolved)}
	}
	return s
}

// SinkWarnings has a warning for each rule that a sink names, but that will send it nothing.
func (c Config) SinkWarnings(set rules.Set) (warnings []rules.Problem) {
	byID := map[string]engine.Rule{}
	for _, d := range set.Rules {
		byID[d.Rule.ID] = d.Rule
	}
	for _, s := range c.Sinks {
		for i, at := range s.RulePlaces {
			id := s.Rules[i]
			rule, exists := byID[id]
			if exists && !rule.NoReport && rule.Feature == nil {
				continue
			}
			at.Message = fmt.Sprintf("the sink %s names the rule %q, which ", s.Name, id)
			if exists {
				at.Message += "reports no matches; remove it"
			} else if nearest := suggest.Nearest(id, slices.Sorted(maps.Keys(byID))); nearest != "" {
				at.Message += fmt.Sprintf("is not in these files; did you mean %q?", nearest)
			} else {
				at.Message += "is not in these files; correct it, unless the rule is sent to the API"
			}
			warnings = append(warnings, at)
		}
	}
	return warnings
}

func (r fileReader) labels(v yamlfile.Value) map[string]string {
	entries, _ := v.Entries("`labels: {severity: page}`")
	labels := make(map[string]string, len(entries))
	for _, e := range entries {
		r.scalar(func(text string) error { labels[e.Name()] = text; return nil })(e)
	}
	return labels
}

func (r fileReader) headers(v yamlfile.Value) map[string]string {
	entries, _ := v.Entries("`headers: {Authorization: \"Bearer ${TOKEN}\"}`")
	headers := make(map[string]string, len(entries))
	for _, e := range entries {
		name := http.CanonicalHeaderKey(e.Name())
		switch _, repeated := headers[name]; {
		case !headerName.MatchString(name):
			e.ReportKey("this is not a header's name; write letters, digits and -")
		case slices.Contains(ownHeaders, name):
			e.ReportKey("cepd sets %s itself; remove it", name)
		case repeated:
			e.ReportKey("%s is given twice, as case does not count in a header's name; keep one", name)
		default:
			r.scalar(func(text string) error {
				headers[name] = text
				if strings.ContainsFunc(text, unicode.IsControl) {
					return errors.New("a header cannot hold a line break or another control character; remove it")
				}
				return nil
			})(e)
		}
	}
	return headers
}

func checkWebhook(text string) error {
	if u, err := url.Parse(text); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("write http://HOST:PORT/PATH or https://HOST/PATH, with any password percent-encoded")
	}
	return nil
}

// checkPublicURL also refuses what would end a link in Slack's markup.
func checkPublicURL(text string) error {
	if u, err := url.Parse(text); err != nil || checkWebhook(text) != nil || u.User != nil || strings.ContainsAny(text, `?#<>| "`) {
		return errors.New("write the console's address as http://HOST:PORT or https://HOST/PATH, with no password, query or fragment")
	}
	return nil
}

func checkChoice(text string, choices []string) error {
	if !slices.Contains(choices, text) {
		return fmt.Errorf("write one of %s", strings.Join(choices, ", "))
	}
	return nil
}
