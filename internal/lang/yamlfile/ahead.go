package yamlfile

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// Decoding more documents at once than maxDecoders would not help, as a reader takes about as long over each.
	maxDecoders = 3
	// fewDocuments are not worth a goroutine.
	fewDocuments = 8
)

// DecodeAhead has other goroutines decode the documents of files that are about to be read in this order, until stop is
// called. It changes nothing that the files report.
func DecodeAhead(files []*File) (stop func()) {
	var pending []*piece
	values := map[*Budget]int{}
	for _, f := range files {
		for _, p := range f.pieces {
			values[f.budget] += p.separators
			if p.separators > 0 && f.budget.values+values[f.budget] <= f.budget.mostValues {
				pending = append(pending, p)
			}
		}
	}
	if len(pending) <= fewDocuments {
		return func() {}
	}
	slices.Reverse(pending) // the reader decodes those that it finds undone, so all are busy until they meet
	var taken atomic.Int64
	var decoders sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, maxDecoders) {
		decoders.Go(func() {
			for next := taken.Add(1); next <= int64(len(pending)); next = taken.Add(1) {
				pending[next-1].decodeOnce()
			}
		})
	}
	return func() {
		taken.Store(int64(len(pending)))
		decoders.Wait()
	}
}
