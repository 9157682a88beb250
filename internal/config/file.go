package config

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/pattern"
)

const (
	maxFileBytes = 1 << 20
	// mostReplicas is the limit of JetStream.
	mostReplicas = 5
)

// readFile applies the file c.File to c. Its error is yamlfile.Problems.
func readFile(c *Config, lookupEnv func(string) (string, bool)) error {
	data, err := yamlfile.Disk().Read(c.File, maxFileBytes)
	if err != nil {
		return yamlfile.Unreadable(c.File, err).Problems()
	}
	if len(data) > maxFileBytes {
		return yamlfile.Refused(c.File, "the file is over 1MiB, too large for a configuration").Problems()
	}
	file := yamlfile.New(c.File, data, yamlfile.NewBudget(maxFileBytes, "that is too many for a configuration"))
	r := fileReader{config: c, lookupEnv: lookupEnv}
	first := true
	for root := range file.Documents() {
		if first {
			r.root(root)
		} else {
			root.Report("a configuration is one document; remove the --- above and join the two")
		}
		first = false
	}
	if file.Failed() {
		return file.Problems()
	}
	return nil
}

type fileReader struct {
	config    *Config
	lookupEnv func(string) (string, bool)
}

// keys maps each key of a section to its reader.
type keys map[string]func(yamlfile.Value)

// section reads a map with fixed keys, and returns the values that it has.
func (keys keys) section(v yamlfile.Value, example string) []yamlfile.Value {
	fields, _ := v.Fields(yamlfile.Schema{Example: example, Keys: slices.Sorted(maps.Keys(keys))})
	for _, field := range fields {
		keys[field.Name()](field)
	}
	return fields
}

func (r fileReader) root(v yamlfile.Value) {
	c := r.config
	keys{
		"nats": r.nats, "http": r.http, "limits": r.limits, "records": r.records, "sources": r.sources,
		"checkpoint": r.checkpoint, "sinks": r.sinks, "cluster": r.setting(clusterSetting),
		"data": r.path(&c.Data), "workers": r.setting(workersSetting),
		"rules": func(v yamlfile.Value) {
			items := v.Items()
			c.Rules = make([]string, len(items))
			for i, item := range items {
				r.path(&c.Rules[i])(item)
			}
		},
	}.section(v, "`rules: [rules/]`")
}

func (r fileReader) nats(v yamlfile.Value) {
	n := &r.config.NATS
	fields := keys{
		"url": r.setting(natsSetting), "listen": r.setting(natsListenSetting),
		"creds": r.path(&n.Creds), "token": r.text(&n.Token), "user": r.text(&n.User), "password": r.text(&n.Password),
		"tls":      func(v yamlfile.Value) { r.tls(v, keys{"ca": r.path(&n.TLS.CA)}, &n.TLS) },
		"sync":     r.scalar(func(text string) error { return readSync(&n.SyncAlways, text) }),
		"replicas": r.number(&n.Replicas, 1, mostReplicas),
		"domain":   r.setting(natsDomainSetting), "apiPrefix": r.setting(natsAPIPrefixSetting), "inboxPrefix": r.setting(natsInboxPrefixSetting),
	}.section(v, "`nats: {url: \"nats://HOST:4222\"}`")
	refuseTogether(fields, "url", "listen", "listen is for the embedded server, which url turns off; keep one")
	for _, pair := range [][2]string{{"creds", "token"}, {"creds", "user"}, {"token", "user"}} {
		refuseTogether(fields, pair[0], pair[1], pair[0]+" and "+pair[1]+" are two ways to log in; keep one")
	}
	refuseTogether(fields, "domain", "apiPrefix", "domain and apiPrefix are two ways to name a JetStream; keep one")
	require(fields, "password", "user")
}

func (r fileReader) http(v yamlfile.Value) {
	h := &r.config.HTTP
	fields := keys{
		"listen": r.setting(httpSetting), "token": r.text(&h.Token), "publicUrl": r.checked(&h.PublicURL, checkPublicURL),
		"tls": func(v yamlfile.Value) { r.tls(v, keys{}, &h.TLS) }, "tokens": func(yamlfile.Value) {},
	}.section(v, "`http: {listen: \"127.0.0.1:8080\"}`")
	if tokens, given := yamlfile.Find(fields, "tokens"); given {
		r.tokens(tokens)
	}
}

func (r fileReader) tls(v yamlfile.Value, readers keys, into *TLS) {
	readers["cert"], readers["key"] = r.path(&into.Cert), r.path(&into.Key)
	fields := readers.section(v, "`tls: {cert: cert.pem, key: key.pem}`")
	require(fields, "cert", "key")
	require(fields, "key", "cert")
}

func (r fileReader) limits(v yamlfile.Value) {
	readers := keys{}
	for _, s := range limitSettings {
		readers[s.key] = r.setting(s)
	}
	readers.section(v, "`limits: {attempts: 10000}`")
}

func (r fileReader) records(v yamlfile.Value) {
	records := &r.config.Records
	keys{
		"maxAge":   r.positiveDuration(&records.MaxAge),
		"maxBytes": r.scalar(func(text string) error { return readSize(&records.MaxBytes, text, mostDiskGiB) }),
	}.section(v, "`records: {maxAge: 7d, maxBytes: 1GiB}`")
}

func (r fileReader) checkpoint(v yamlfile.Value) {
	const mostKept = 1000
	c := &r.config.Checkpoint
	keys{
		"interval":    r.setting(checkpointSetting),
		"minPause":    r.scalar(func(text string) error { return readDuration(&c.MinPause, text) }),
		"timeout":     r.positiveDuration(&c.Timeout),
		"keep":        r.number(&c.Keep, 1, mostKept),
		"failOnError": r.scalar(func(text string) error { return readBool(&c.FailOnError, text) }),
	}.section(v, "`checkpoint: {interval: 10s, keep: 3}`")
}

func refuseTogether(fields []yamlfile.Value, first, second, why string) {
	if v, given := yamlfile.Find(fields, second); given && yamlfile.Has(fields, first) {
		v.ReportKey("%s", why)
	}
}

func require(fields []yamlfile.Value, key, needed string) {
	if v, given := yamlfile.Find(fields, key); given && !yamlfile.Has(fields, needed) {
		v.ReportKey("%s needs %s beside it; add that", key, needed)
	}
}

// readNamed reads a list of sources or of sinks, and reports each name that is used twice.
func readNamed[T any](v yamlfile.Value, noun string, read func(yamlfile.Value) T, nameOf func(T) string) (all []T) {
	if v.IsBlank() {
		return nil
	}
	lines := map[string]int{}
	for _, item := range v.Items() {
		value := read(item)
		name := nameOf(value)
		if line, taken := lines[name]; taken && name != "" {
			item.Report("the %s on line %d has the same name; give each a name of its own", noun, line)
		}
		lines[name] = item.Line()
		all = append(all, value)
	}
	return all
}

// scalar returns a reader that expands the variables in a value, passes the text to set, and reports set's error.
func (r fileReader) scalar(set func(text string) error) func(yamlfile.Value) {
	return r.scalarOf(yamlfile.Value.Text, set)
}

func (r fileReader) scalarOf(get func(yamlfile.Value) (string, bool), set func(string) error) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		written, ok := get(v)
		if !ok {
			return
		}
		text, err := expand(written, r.lookupEnv)
		if err == nil && text == "" {
			err = errors.New("the variable is empty; set it, or remove the key")
		}
		if err == nil {
			err = set(text)
		}
		if err != nil {
			v.Report("%s: %s", v.Name(), conceal(err.Error(), text, written))
		}
	}
}

func (r fileReader) setting(s Setting) func(yamlfile.Value) {
	return r.scalar(func(text string) error { return s.set(r.config, text) })
}

func (r fileReader) text(into *string) func(yamlfile.Value) {
	return r.scalar(func(text string) error { return readText(into, text) })
}

func (r fileReader) checked(into *string, check func(string) error) func(yamlfile.Value) {
	return r.scalar(func(text string) error { return readChecked(into, text, check) })
}

func (r fileReader) number(into *int, least, most int) func(yamlfile.Value) {
	return r.scalar(func(text string) error { return readNumber(into, text, least, most) })
}

// expression returns a reader of an expression, which validate checks by asking the engine.
func (r fileReader) expression(into *string, validate func(text string) []pattern.Problem) func(yamlfile.Value) {
	return r.scalarOf(yamlfile.Value.Expression, func(text string) error {
		*into = text
		if problems := validate(text); len(problems) > 0 {
			return errors.New(problems[0].Message)
		}
		return nil
	})
}

func (r fileReader) positiveDuration(into *time.Duration) func(yamlfile.Value) {
	return r.scalar(func(text string) error { return readPositiveDuration(into, text) })
}

// list returns a reader of one value or a list of values. It refuses an empty list and duplicates.
func (r fileReader) list(into *[]string, noun string, check func(string) error) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		items := v.Items()
		if len(items) == 0 && !v.Faulty() {
			v.Report("%s is empty; list at least one, or remove the key", v.Name())
		}
		listed := map[string]bool{}
		add := r.scalar(func(text string) error {
			if listed[text] {
				return errors.New("the " + noun + " is listed twice; keep one")
			}
			listed[text] = true
			*into = append(*into, text)
			return check(text)
		})
		for _, item := range items {
			add(item)
		}
	}
}

// path reads a path, which is relative to the file.
func (r fileReader) path(into *string) func(yamlfile.Value) {
	return r.scalar(func(text string) error { return readText(into, r.beside(text)) })
}

func (r fileReader) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(r.config.File), path)
}
