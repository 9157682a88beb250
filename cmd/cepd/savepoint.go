package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/daemon"
	"github.com/cepd/cepd/internal/service/unit"
)

func newSavepointCommand() *cobra.Command {
	create := &cobra.Command{
		Use:     "create FILE",
		Short:   "Write a savepoint of a running service, or of a stopped one's data folder",
		Example: "  cepd savepoint create monday.savepoint\n  cepd savepoint create monday.savepoint --data cepd-data",
		Args:    cobra.ExactArgs(1),
		RunE:    createSavepoint,
	}
	addClientFlags(create)
	create.Flags().String("data", "", "data `DIR` of a stopped service, in place of a running one")
	create.MarkFlagsMutuallyExclusive("server", "data")
	cmd := &cobra.Command{
		Use:   "savepoint",
		Short: "Keep the whole state in one file, for an upgrade, a move or a pause",
		Long:  "A savepoint holds each source's open attempts, position and rules. Start from one with cepd serve --from-savepoint FILE.",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usageErrorf("say create or inspect") },
	}
	cmd.AddCommand(create, &cobra.Command{
		Use:   "inspect FILE",
		Short: "Check a savepoint, and say what it holds",
		Args:  cobra.ExactArgs(1),
		RunE:  inspectSavepoint,
	})
	return cmd
}

func createSavepoint(cmd *cobra.Command, args []string) error {
	path := args[0]
	if err := checkReplaceable(path); err != nil {
		return err
	}
	// Write to a temporary file and rename it, so that a file under the final name is always complete.
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("savepoint %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if cmd.Flag("data").Changed {
		err = writeStoredSavepoint(cmd, temp)
	} else {
		err = downloadSavepoint(cmd, temp)
	}
	if err == nil {
		err = temp.Sync()
	}
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err == nil {
		cmd.PrintErrln("wrote", path)
	}
	return err
}

// checkReplaceable lets a savepoint overwrite another savepoint or an empty file, but nothing else.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one", path)
	}
	if _, err := readSavepoint(path); err != nil && !errors.Is(err, checkpoint.ErrDamaged) {
		return fmt.Errorf("%w; it is left alone, so choose another name", err)
	}
	return nil
}

func writeStoredSavepoint(cmd *cobra.Command, to io.Writer) error {
	data := cmd.Flag("data").Value.String()
	savepoint, err := daemon.StoredSavepoint(data, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	if errors.Is(err, daemon.ErrDataInUse) {
		return fmt.Errorf("a cepd is running on the data folder %s; ask it with --server in place of --data", data)
	}
	if err != nil {
		return err
	}
	return savepoint.Write(to)
}

func downloadSavepoint(cmd *cobra.Command, to io.Writer) error {
	service, err := newClient(cmd)
	if err != nil {
		return err
	}
	body, err := service.Savepoint(cmd.Context())
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := checkpoint.ReadSavepoint(io.TeeReader(body, to)); err != nil {
		return fmt.Errorf("fetch the savepoint: %w", err)
	}
	return nil
}

func readSavepoint(path string) (checkpoint.Savepoint, error) {
	file, err := os.Open(path)
	if err != nil {
		return checkpoint.Savepoint{}, fmt.Errorf("savepoint: %w", err)
	}
	defer file.Close()
	savepoint, err := checkpoint.ReadSavepoint(file)
	if err != nil {
		return savepoint, fmt.Errorf("savepoint %s: %w", path, err)
	}
	return savepoint, nil
}

func inspectSavepoint(cmd *cobra.Command, args []string) error {
	savepoint, err := readSavepoint(args[0])
	if err != nil {
		return err
	}
	var summaries []unit.Summary
	for _, name := range slices.Sorted(maps.Keys(savepoint.Units)) {
		summary, err := unit.Summarize(name, savepoint.Units[name])
		if err != nil {
			return fmt.Errorf("savepoint %s: source %q: %w", args[0], name, err)
		}
		summaries = append(summaries, summary)
	}
	slices.SortFunc(summaries, func(a, b unit.Summary) int { return cmp.Or(cmp.Compare(a.Source, b.Source), a.Partition-b.Partition) })
	out := bufio.NewWriter(cmd.OutOrStdout())
	fmt.Fprintf(out, "created %s\n", savepoint.Created.Format(time.RFC3339))
	for _, summary := range summaries {
		printSummary(out, summary)
	}
	return out.Flush()
}

func printSummary(to *bufio.Writer, s unit.Summary) {
	watermark := "none"
	if !s.Engine.Watermark.IsZero() {
		watermark = s.Engine.Watermark.UTC().Format(time.RFC3339Nano)
	}
	fmt.Fprintf(to, "\nsource %q", s.Source)
	if p := s.Partitions; p.Count > 0 {
		fmt.Fprintf(to, ", partition %d of %d by %q", s.Partition, p.Count, p.By)
	}
	fmt.Fprintf(to, ", as of %s\n", s.Taken.Format(time.RFC3339))
	fmt.Fprintf(to, "  stream %q, position %d, watermark %s, %d buffered\n", s.Cursor.Stream, s.Cursor.Position, watermark, s.Engine.Buffered)
	for _, list := range s.Lists {
		fmt.Fprintf(to, "  list %s, %d entries\n", list.Name(), list.Len())
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  RULE\tVERSION\tATTEMPTS\tHELD\tFIRING")
	for _, r := range s.Engine.Rules {
		fmt.Fprintf(table, "  %s\t%d\t%d\t%d\t%d\n", r.ID, cmp.Or(r.Version, 1), r.Attempts, r.Held, r.Firing)
	}
	_ = table.Flush() // the caller's Flush reports any error
}
