package integration

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"
)

func hasCurl() bool {
	_, err := exec.LookPath("curl")
	return err == nil
}

// paste runs a curl command in a shell at the project's root, and returns what it prints.
func paste(t *testing.T, command string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Dir = ".."
	cmd.Env = append(os.Environ(), "no_proxy=*")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return string(out)
}

// occupy listens on the address, unless something else already does.
func occupy(t *testing.T, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err == nil {
		t.Cleanup(func() { listener.Close() })
	} else if !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatal(err)
	}
}

func TestDemoWorksFromAnEmptyFolderWithItsPortsTaken(t *testing.T) {
	occupy(t, "127.0.0.1:8080")
	occupy(t, "127.0.0.1:4222")
	dir := t.TempDir()
	demo := startProcess(t, dir, "demo")

	console := service{process: demo, httpURL: demo.awaitOutput(`Console +(http://\S+)/\n`)[1]}
	if _, page := console.request("GET", "/", ""); !regexp.MustCompile(`<title>cepd<`).MatchString(page) {
		t.Errorf("the console's address has %q", page)
	}
	demo.awaitOutput(`(?m)^\d\d:\d\d:\d\d +high +card-testing +card-\d+ +probes=\d lost=[\d.]+$`)
	if hasCurl() {
		paste(t, demo.awaitOutput(`(?s)curl http://127\.0\.0\.1:.*?\]'`)[0])
		demo.awaitOutput(`impossible-travel +mine +from=Oslo to=Lima km=110\d\d\n`)
	}
	demo.awaitOutput(`resolved +missing-heartbeat +edge-1 +recovered\n`)
	demo.stop()

	if noise := regexp.MustCompile(`\x1b|level=|(?m)^.{8}  (late|invalid) `).FindString(demo.output.String()); noise != "" {
		t.Errorf("the output has %q", noise)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the working folder holds %v, %v", left, err)
	}
}

func TestDemoRemovesItsDataHoweverItIsStopped(t *testing.T) {
	for name, stop := range map[string]func(demo *os.Process, output io.Closer) error{
		"Ctrl-C":            func(demo *os.Process, _ io.Closer) error { return demo.Signal(os.Interrupt) },
		"a closed terminal": func(demo *os.Process, _ io.Closer) error { return demo.Signal(syscall.SIGHUP) },
		"a closed pipe":     func(_ *os.Process, output io.Closer) error { return output.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			temp := t.TempDir()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, binary, "demo")
			cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+temp), t.Output()
			output, err := cmd.StdoutPipe()
			if err := errors.Join(err, cmd.Start()); err != nil {
				t.Fatal(err)
			}

			_, err = output.Read(make([]byte, 1)) // the demo prints once it is ready
			if made, _ := os.ReadDir(temp); err != nil || len(made) != 1 {
				t.Errorf("while it runs, the temporary folder holds %v (%v)", made, err)
			}
			if err := errors.Join(stop(cmd.Process, output), cmd.Wait()); err != nil {
				t.Error(err)
			}
			if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
				t.Errorf("afterwards, the temporary folder holds %v (%v)", left, err)
			}
		})
	}
}
