package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// smallDisk is a folder on a file system of its own.
type smallDisk struct {
	t   *testing.T
	dir string
}

func mountSmallDisk(t *testing.T) smallDisk {
	t.Helper()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=8g"); err != nil {
		t.Skip("mounting a tmpfs needs root:", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }) // the folder's removal reports a failure
	return smallDisk{t: t, dir: dir}
}

// leave resizes the disk so that so much is free.
func (d smallDisk) leave(mib uint64) {
	d.t.Helper()
	var disk unix.Statfs_t
	err := unix.Statfs(d.dir, &disk)
	if err == nil {
		err = unix.Mount("", d.dir, "", unix.MS_REMOUNT, fmt.Sprint("size=", (disk.Blocks-disk.Bfree)*uint64(disk.Bsize)+mib<<20))
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

func (s *service) postMegabytes(count int) {
	s.t.Helper()
	for range count {
		s.post("", slices.Repeat([]string{`{"type":"pad","pad":"` + strings.Repeat("x", 100_000) + `"}`}, 10)...)
	}
}

func (s *service) awaitShortage(text string) {
	s.t.Helper()
	eventually(s.t, func() error {
		code, probe := s.request(http.MethodGet, "/readyz", "")
		warnings := strings.Join(s.status().Warnings, "\n")
		if code != http.StatusOK || !strings.Contains(probe, text) || !strings.Contains(warnings, text) || text == "" && warnings != "" {
			return fmt.Errorf("/readyz is %d %s, and the warnings are %q", code, probe, warnings)
		}
		return nil
	})
}

func TestItRunsOnAHundredMiBAndSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	for _, isFirstStart := range []bool{true, false} {
		disk := mountSmallDisk(t)
		megabytes := 150
		if !isFirstStart {
			startServe(t, disk.dir, "--time-mode", "ingestion").stop()
			megabytes = 50
		}
		disk.leave(100)
		s := startServe(t, disk.dir, "--time-mode", "ingestion")
		s.awaitOutput("level=WARN .* MiB free, and the streams may grow by")
		s.awaitShortage("MiB free, and the streams may grow by")
		for n := 10; n <= megabytes; n += 10 {
			s.postMegabytes(10)
			s.awaitPosition(10 * n)
		}
		s.putAlarm("alarm")
		s.post("", "{}")
		s.awaitRecords("kind=match", 1)
		disk.leave(4096)
		s.awaitShortage("")
		s.stop()
	}
}

func TestADiskThatIsFreedBitByBitLeavesNoLimitBehind(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t)
	s := startServe(t, disk.dir, "--time-mode", "ingestion")
	s.postMegabytes(1)
	disk.leave(0)
	natstest.WaitFor(t, "the reason", func() bool {
		if err := natstest.Connect(t, s.natsURL).Conn().Publish("events.x", make([]byte, 100_000)); err != nil {
			t.Fatal(err)
		}
		return strings.Contains(s.status().Error, "the disk has 0 MiB free, and 16 MiB are needed")
	})
	disk.leave(20)
	s.awaitShortage("MiB free")
	disk.leave(4096)
	s.awaitShortage("")
	s.postMegabytes(40)
	s.stop()

	disk.leave(5)
	refused := launchServe(t, disk.dir)
	refused.awaitOutput("the disk has 5 MiB free, and 16 MiB are needed")
	if code := refused.exitCode(); code != 1 {
		t.Errorf("exit %d", code)
	}
}
