package conformance_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
)

// After every event, the engine is replaced by one restored from its images so far.
func TestRestoringAfterAnyEventChangesNoRecord(t *testing.T) {
	t.Parallel()
	for i, c := range loadCases(t) {
		config, messages := c.config(t), c.messages()
		config.Time.OutOfOrderness = disorderOf(t, messages) // so that events reach attempts, and do not all wait in the buffer
		want := run(t, config, messages)
		e, err := engine.New(config)
		must(t, err)
		var got []engine.Record
		var images []engine.Image
		for at := range messages {
			records, err := e.Process(messages[at : at+1])
			must(t, err)
			got = append(got, records...)
			image := e.Snapshot((i+at)%4 == 0).Encode()
			images = append(images, image)
			if image.Whole {
				images = images[len(images)-1:]
			}
			e, err = engine.Restore(config, images...)
			must(t, err)
		}
		got = append(got, e.End()...)
		if !slices.Equal(linesOf(got), linesOf(want)) {
			t.Fatalf("%s: %s", c.Name, cmp.Diff(linesOf(want), linesOf(got)))
		}
	}
}
