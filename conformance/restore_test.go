package conformance_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
)

func TestRestoringAfterAnyEventChangesNoRecord(t *testing.T) {
	t.Parallel()
	for i, c := range loadCases(t) {
		config, messages := c.config(t), c.messages()
		config.Time.OutOfOrderness = disorderOf(t, messages) // so that events reach attempts, and do not all wait in the buffer
		want, got := run(t, config, messages), runWithRestores(t, config, messages, i)
		if !slices.Equal(linesOf(got), linesOf(want)) {
			t.Fatalf("%s: %s", c.Name, cmp.Diff(linesOf(want), linesOf(got)))
		}
	}
}

// runWithRestores replaces the engine after every event by one restored from its images so far. shift says which are whole.
func runWithRestores(t *testing.T, config engine.Config, messages []engine.Message, shift int) (all []engine.Record) {
	t.Helper()
	e, err := engine.New(config)
	must(t, err)
	var images []engine.Image
	for at := range messages {
		records, err := e.Process(messages[at : at+1])
		must(t, err)
		all = append(all, records...)
		image := e.Snapshot((shift+at)%4 == 0).Encode()
		images = append(images, image)
		if image.Whole {
			images = images[len(images)-1:]
		}
		e, err = engine.Restore(config, images...)
		must(t, err)
	}
	return append(all, e.End()...)
}
