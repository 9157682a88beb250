package checkpoint

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

func TestASnapshotSavedInPartsLoadsAsItsImage(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	set, err := rules.Parse("r.yaml", []byte(`{id: r, key: k, within: 1h, suppress: 1h, pattern: [{begin: a, where: v == 1}, {followedBy: b, where: v == 2}]}`), rules.Options{})
	must(err)
	config := engine.DefaultConfig()
	config.Rules, config.Workers = []engine.Rule{set.Rules[0].Rule}, 1
	streamed, err := engine.New(config)
	must(err)
	whole, err := engine.New(config)
	must(err)
	store, err := Open(t.TempDir(), 1)
	must(err)

	var want []engine.Image
	for round, keys := range []int{3000, 500} { // the second round ends attempts of the first
		var messages []engine.Message
		for key := range keys {
			position := round*3000 + key + 1
			data := fmt.Appendf(nil, `{"ts":%d,"k":%d,"v":%d,"p":%q}`, 1700000000000+position*100, key, round+1, strings.Repeat("x", 5000))
			messages = append(messages, engine.Message{Data: data, Position: uint64(position)})
		}
		for _, e := range []*engine.Engine{streamed, whole} {
			_, err := e.Process(messages)
			must(err)
		}
		want = append(want, whole.Snapshot(false).Encode())
		info, err := store.SaveSnapshot(Checkpoint{Meta: []byte("m")}, streamed.Snapshot(false))
		must(err)
		if size := (content{image: want[round]}).size(); info.Bytes > int64(size+size/8+1<<20) {
			t.Errorf("the file has %d bytes for an image of %d", info.Bytes, size)
		}
	}
	loaded, _, err := store.Load(store.IDs()[0])
	must(err)
	if !slices.EqualFunc(loaded.Images, want, func(a, b engine.Image) bool {
		return a.Whole == b.Whole && bytes.Equal(a.Head, b.Head) && slices.EqualFunc(a.Parts, b.Parts, bytes.Equal)
	}) {
		t.Error("the images differ")
	}
}
