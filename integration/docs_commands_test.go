package integration

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
)

var (
	// notRun are the commands that need another program, a clone or root. The demo has tests of its own.
	notRun = regexp.MustCompile(`^(go|git|docker|kubectl|systemctl|sudo|nats|(\./)?cepd demo)\b|^(scripts|bench|\.ci)/`)

	fileName     = regexp.MustCompile(`^(?:#|--) ([\w/-]+(?:\.\w+)+)\n`)
	serveCommand = regexp.MustCompile(`^(?:\./)?cepd serve\b[^#&]*`)
	serviceHost  = regexp.MustCompile(`(localhost|127\.0\.0\.1):8080`)
	changesState = regexp.MustCompile(` (-X|-d|--data\S*|--json|-T|-F) `)
	heredoc      = regexp.MustCompile(`<<'?(\w+)'?`)
)

// TestManual does what each page shows, from top to bottom, in a folder that holds a copy of the examples.
//
//   - A block whose first line is a comment with a file's name is saved under that name.
//   - The commands of an sh block must succeed. There, "cepd serve" starts a service, which localhost:8080 then stands for.
//   - In a console block, a command begins with $ and is followed by its output, with … for any text.
//   - localhost:9000 stands for a webhook that takes everything.
func TestManual(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		blocks := blocksOf(t, page)
		if !slices.ContainsFunc(blocks, func(b block) bool { return b.language == "sh" || b.language == "console" }) {
			continue
		}
		t.Run(strings.ReplaceAll(page, "/", "-"), func(t *testing.T) {
			t.Parallel()
			user := newManualUser(t)
			for _, b := range blocks {
				user.follow(b)
			}
		})
	}
}

// manualUser is a user's terminal, with the service that was started in it.
type manualUser struct {
	t         *testing.T
	dir       string
	variables []string
	webhook   string
	service   *service
	// stored is the position of the last event that was sent.
	stored int
}

func newManualUser(t *testing.T) *manualUser {
	for _, program := range []string{"bash", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program, "is not installed")
		}
	}
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/no-service") {
			http.Error(w, "the page has started no service", http.StatusBadGateway)
		}
	}))
	t.Cleanup(webhook.Close)
	u := &manualUser{t: t, dir: t.TempDir(), webhook: webhook.URL}
	u.variables = append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "no_proxy=*", "CEPD_SERVER="+webhook.URL+"/no-service")
	must(t, os.CopyFS(filepath.Join(u.dir, "examples"), os.DirFS("../examples")))
	must(t, os.Symlink(binary, filepath.Join(u.dir, "cepd")))
	return u
}

func (u *manualUser) follow(b block) {
	text := strings.ReplaceAll(b.text, "http://localhost:9000", u.webhook)
	switch name := fileName.FindStringSubmatch(text); {
	case b.language == "sh":
		for text != "" {
			var command string
			command, text = cutCommand(text)
			if output, err := u.run(b.place, command); err != nil {
				u.t.Fatalf("%s: %s\n%v: %s", b.place, command, err, output)
			}
		}
	case b.language == "console":
		if !strings.HasPrefix(text, "$ ") {
			u.t.Fatalf("%s: a console block must begin with a command", b.place)
		}
		for _, exchange := range strings.Split("\n"+text, "\n$ ")[1:] {
			command, shown := cutCommand(exchange)
			u.expect(b.place, command, shown)
		}
	case name != nil:
		path := filepath.Join(u.dir, name[1])
		must(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(u.t, os.WriteFile(path, []byte(text[len(name[0]):]), 0o600))
	}
}

// cutCommand returns the first command of a text, which may go on over several lines, and the lines after it.
func cutCommand(text string) (command, rest string) {
	command, rest, _ = strings.Cut(text, "\n")
	for rest != "" && isUnfinished(command) {
		line, after, _ := strings.Cut(rest, "\n")
		command, rest = command+"\n"+line, after
	}
	return command, rest
}

func isUnfinished(command string) bool {
	if end := heredoc.FindStringSubmatch(command); end != nil {
		return !strings.HasSuffix(command, "\n"+end[1])
	}
	if strings.HasPrefix(command, "for ") {
		return !strings.Contains(command, "done")
	}
	code, _, _ := strings.Cut(command, " # ")
	return strings.HasSuffix(code, `\`) || strings.HasSuffix(code, "|") || strings.Count(code, "'")%2+strings.Count(code, `"`)%2 > 0
}

// expect runs a command and compares its output. One that only asks the service is repeated until that has caught up.
func (u *manualUser) expect(place, command, shown string) {
	if notRun.MatchString(command) {
		return
	}
	wanted := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*") + "$")
	asks := strings.HasPrefix(command, "cepd alerts") || strings.HasPrefix(command, "curl ") && !changesState.MatchString(command)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		output, _ := u.run(place, command) // a page may show a command that fails
		if wanted.MatchString(strings.TrimSpace(output)) {
			return
		}
		if !asks || time.Now().After(deadline) {
			u.t.Fatalf("%s: %s\ngave\n%s\nand the page shows\n%s", place, command, output, shown)
		}
	}
}

// run returns a command's output, with its errors.
func (u *manualUser) run(place, command string) (string, error) {
	switch {
	case notRun.MatchString(command):
		return "", nil
	case serveCommand.MatchString(command):
		u.serve(place, serveCommand.FindString(command))
		return "", nil
	case strings.HasPrefix(command, "export "):
		output, err := u.bash(command + "\nenv -0").Output()
		u.variables = strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
		return "", err
	case u.service == nil && serviceHost.MatchString(command), strings.Contains(command, "curl ") && !serviceHost.MatchString(command):
		u.t.Fatalf("%s: %s\nis not for a service that the page has started", place, command)
	case u.service == nil:
		output, err := u.bash(command).CombinedOutput()
		return string(output), err
	}
	host := strings.TrimPrefix(u.service.httpURL, "http://")
	output, err := u.bash(serviceHost.ReplaceAllString(command, host)).CombinedOutput()
	u.awaitStored(string(output))
	return strings.ReplaceAll(string(output), host, "127.0.0.1:8080"), err
}

func (u *manualUser) bash(command string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), "bash", "-e", "-c", command)
	cmd.Dir, cmd.Env = u.dir, u.variables
	return cmd
}

// variable returns the latest value of a variable.
func (u *manualUser) variable(name string) (value string, found bool) {
	for _, variable := range slices.Backward(u.variables) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// serve starts a service on free ports, in place of the one before. --nats gets a server of the test's.
func (u *manualUser) serve(place, command string) {
	if u.service != nil {
		u.service.stop()
	}
	if path := regexp.MustCompile(`--config (\S+)`).FindStringSubmatch(command); path != nil {
		u.wantOnlyOwnWebhook(place, filepath.Join(u.dir, path[1]))
	}
	nats := "--nats-listen 127.0.0.1:0"
	if strings.Contains(command, "--nats ") {
		nats = "--nats " + natstest.Start(u.t).URL
	}
	u.service = startCommand(u.t, u.bash("exec "+strings.TrimSpace(command)+" --http 127.0.0.1:0 "+nats)).awaitReady()
	u.service.token, _ = u.variable("CEPD_TOKEN")
	u.variables = append(u.variables, "CEPD_SERVER="+u.service.httpURL)
	u.stored = 0
}

func (u *manualUser) wantOnlyOwnWebhook(place, path string) {
	c, err := config.Load(config.Inputs{Flags: map[string]string{"config": path}, Serve: true, LookupEnv: u.variable})
	if err != nil {
		u.t.Fatalf("%s: %v", place, err)
	}
	for _, sink := range c.Sinks {
		if !strings.HasPrefix(sink.URL, u.webhook) {
			u.t.Fatalf("%s: the sink %s must send to http://localhost:9000", place, sink.Name)
		}
	}
}

// awaitStored gives a service with one source the time to match the events that a command has sent, as a user would.
func (u *manualUser) awaitStored(output string) {
	for _, receipt := range regexp.MustCompile(`{"stored":(\d+)}`).FindAllStringSubmatch(output, -1) {
		n, err := strconv.Atoi(receipt[1])
		must(u.t, err)
		u.stored += n
		if len(u.service.status().Sources) == 1 {
			u.service.awaitPosition(u.stored)
		}
	}
}
