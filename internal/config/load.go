package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// Inputs is what a command was started with.
type Inputs struct {
	// Flags holds the flags that were given, by name: config, and those of Settings.
	Flags map[string]string
	// Rules holds the values of --rules.
	Rules []string
	// LookupEnv reads the environment.
	LookupEnv func(name string) (string, bool)
	// Serve says that the settings are for a service. Other commands ignore the variables that only a service has.
	Serve bool
}

// FlagError is the error of flags with bad values.
type FlagError struct{ error }

// Load returns the defaults, changed by the file, then by variables, then by flags.
func Load(in Inputs) (Config, error) {
	// Misuse is reported before any file is read.
	c := Default()
	if err := in.applyFlags(&c); err != nil {
		return Config{}, FlagError{err}
	}

	c = Default()
	c.File = in.Flags["config"]
	if c.File == "" {
		c.File = in.getenv(variable("config"))
	}
	var fileErr error
	if c.File != "" {
		fileErr = readFile(&c, in.LookupEnv)
	}
	if err := errors.Join(fileErr, in.applyVariables(&c), in.applyFlags(&c)); err != nil {
		return Config{}, err
	}
	c.Limits.Engine.Pattern = c.Limits.Rules.Pattern
	if err := c.checkFormats(in.Serve); err != nil {
		return Config{}, err
	}
	if in.Serve {
		if err := c.checkServer(); err != nil {
			return Config{}, err
		}
	}
	return c, nil
}

func (in Inputs) getenv(name string) string {
	value, _ := in.LookupEnv(name)
	return value
}

func (in Inputs) applyVariables(c *Config) error {
	if paths := in.getenv(variable("rules")); paths != "" {
		c.Rules = slices.DeleteFunc(filepath.SplitList(paths), func(path string) bool { return path == "" })
	}
	if token := in.getenv(variable("token")); token != "" {
		c.HTTP.Token = token
	}
	return override(c, Setting.Variable, func(s Setting) (string, bool) {
		_, hasFlag := in.Flags[s.Flag]
		text := in.getenv(s.Variable())
		return text, text != "" && !hasFlag && (in.Serve || !s.Serve)
	})
}

func (in Inputs) applyFlags(c *Config) error {
	if path, given := in.Flags["config"]; given && path == "" {
		return errors.New("--config: the path is empty")
	}
	if slices.Contains(in.Rules, "") {
		return errors.New("--rules: the path is empty")
	}
	if len(in.Rules) > 0 {
		c.Rules = in.Rules
	}
	return override(c, func(s Setting) string { return "--" + s.Flag }, func(s Setting) (string, bool) {
		text, given := in.Flags[s.Flag]
		return text, given
	})
}

// override applies the settings of one layer, flags or variables. name gives what a setting is called in that layer, for errors.
func override(c *Config, name func(Setting) string, lookup func(Setting) (string, bool)) error {
	var errs []error
	for _, s := range Settings() {
		if text, given := lookup(s); given {
			if err := s.apply(c, text); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name(s), err))
			}
		}
	}
	_, parses := lookup(parseSetting)
	if format, given := lookup(formatSetting); given && parses && checkFormat(format) != nil {
		errs = append(errs, fmt.Errorf("%s: %w", name(parseSetting), checkFormat(format)))
	}
	_, external := lookup(natsSetting)
	if _, embedded := lookup(natsListenSetting); external && embedded {
		errs = append(errs, fmt.Errorf("%s is for the embedded server, which %s turns off; keep one", name(natsListenSetting), name(natsSetting)))
	}
	return errors.Join(errs...)
}

func (s Setting) apply(c *Config, text string) error {
	if s.set != nil {
		return s.set(c, text)
	}
	for i := range c.Sources {
		if err := s.applyToSource(&c.Sources[i], text); err != nil {
			return err
		}
	}
	return nil
}

// applyToSource sets the value, and returns the engine's objection to that one setting, if it has one.
func (s Setting) applyToSource(source *Source, text string) error {
	if err := s.setSource(source, text); err != nil {
		return err
	}
	for _, p := range source.Time.Validate() {
		if p.Path[0] == s.key {
			return errors.New(p.Message)
		}
	}
	return nil
}

// checkServer refuses settings that the chosen kind of server would ignore.
func (c Config) checkServer() error {
	switch n := c.NATS; {
	case n.URL == "" && c.Cluster != "":
		return errors.New("the processes of a cluster meet on a NATS of your own; name it with --nats or nats.url")
	case n.URL == "" && n.Replicas > 1:
		return errors.New("nats.replicas needs a NATS cluster, and the embedded server is one server; name yours with nats.url or --nats")
	case n.URL == "" && (n.Domain != "" || n.APIPrefix != ""):
		return errors.New("nats.domain and nats.apiPrefix are for a server of your own; name it with nats.url or --nats, or remove them")
	case n.Domain != "" && n.APIPrefix != "":
		return errors.New("nats.domain and nats.apiPrefix are two ways to name a JetStream; keep one")
	case n.URL != "" && n.SyncAlways:
		return errors.New("nats.sync is for the embedded server; remove it, and set sync_interval on your NATS server")
	case n.URL == "" && (n.Creds != "" || n.TLS != TLS{}):
		return errors.New("nats.creds and nats.tls are for a server of your own; name it with nats.url or --nats, or remove them")
	}
	return nil
}
