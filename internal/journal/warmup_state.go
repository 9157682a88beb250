package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/internal/pace"
)

const (
	warmedVersion = 1
	chunkBytes    = 1 << 20
)

// warmedDocument is the object that a decision names for a warm-up's state, as JSON. That state is a whole image and
// those that followed it. Their parts, each after its length, are the objects Chunks and then Rest.
type warmedDocument struct {
	Version int      `json:"version"`
	Targets []string `json:"targets"`
	Heads   [][]byte `json:"heads"`
	Chunks  []string `json:"chunks"`
	Rest    []byte   `json:"rest"`
}

// warmState stores a warm-up's state while that goes on, so that little is left to store when matching waits for it.
type warmState struct {
	generations *generations
	document    warmedDocument
}

// add stores what has changed since the last call.
func (s *warmState) add(ctx context.Context, w *pipeline.Warmup, pacer *pace.Pacer) (err error) {
	s.encode(w, func() {
		pacer.Rest()
		if err == nil && len(s.document.Rest) >= chunkBytes {
			err = s.flush(ctx)
		}
		if err != nil {
			s.document.Rest = nil
		}
	})
	if err == nil && len(s.document.Rest) > chunkBytes/16 {
		err = s.flush(ctx)
	}
	if err != nil {
		return fmt.Errorf("store the warmed state: %w", err)
	}
	return nil
}

func (s *warmState) encode(w *pipeline.Warmup, afterPart func()) {
	d := &s.document
	d.Heads = append(d.Heads, pipeline.EncodeInParts(w.Snapshot(), func(_ int, part []byte) {
		d.Rest = wire.AppendText(d.Rest, part)
		afterPart()
	}))
}

func (s *warmState) flush(ctx context.Context) error {
	d, chunk := &s.document, string(s.document.Rest)
	hash := Hash(chunk)
	d.Chunks, d.Rest = append(d.Chunks, hash), d.Rest[:0]
	// Under the lock, so that no removal of an earlier try's same chunk is under way.
	if err := s.generations.locked(ctx, func() error { s.generations.pinned.Store(new(slices.Clone(d.Chunks))); return nil }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.generations.objects.Put(ctx, map[string]string{hash: chunk})
}

// finish stores the last changes with the document, and returns its hash. The lock of the generations must be held.
func (s *warmState) finish(ctx context.Context, w *pipeline.Warmup) (string, error) {
	s.encode(w, func() {})
	s.document.Version, s.document.Targets = warmedVersion, w.Targets()
	encoded, err := json.Marshal(s.document)
	if err != nil {
		return "", err
	}
	hash := Hash(string(encoded))
	s.generations.needs[hash] = append(slices.Clone(s.document.Chunks), hash)
	return hash, s.generations.objects.Put(ctx, map[string]string{hash: string(encoded)})
}

// release lets the chunks be removed, unless a decision names them.
func (s *warmState) release() {
	if len(s.document.Chunks) > 0 {
		s.generations.pinned.Store(new([]string))
	}
}

func readWarmed(text string) (d warmedDocument, err error) {
	err = json.Unmarshal([]byte(text), &d)
	if d.Version > warmedVersion {
		return d, NewerFormat("the state of a warm-up has", d.Version, warmedVersion)
	}
	return d, err
}

// loadWarmed returns a warm-up as it was at the switch to some settings.
func (s *generations) loadWarmed(ctx context.Context, hash string, settings engine.Config) (*pipeline.Warmup, error) {
	text, err := s.get(ctx, hash)
	if err != nil {
		return nil, err
	}
	d, err := readWarmed(text)
	if err != nil {
		return nil, err
	}
	data := make([]byte, 0, len(d.Chunks)*chunkBytes)
	for _, hash := range d.Chunks {
		chunk, err := s.get(ctx, hash)
		if err != nil {
			return nil, err
		}
		data = append(data, chunk...)
	}
	parts, images := wire.NewReader(append(data, d.Rest...)), make([]engine.Image, len(d.Heads))
	for i, head := range d.Heads {
		images[i] = engine.Image{Whole: i == 0, Head: head}
		for range state.Parts {
			images[i].Parts = append(images[i].Parts, parts.Bytes())
		}
	}
	if err := parts.Err(); err != nil {
		return nil, err
	}
	return pipeline.RestoreWarmup(settings, d.Targets, images)
}
