package rules

import (
	"sync/atomic"

	"github.com/cepd/cepd/internal/lang/yamlfile"
)

const (
	// bytesForItem is how much of a file's size limit allows one rule or list. The smallest rule costs 200 times its text to load.
	bytesForItem = 128
	// compiledForByte is how much memory a file's rules may compile to, for each byte of its size limit.
	compiledForByte = 48

	splitTheFile = "split the file, or raise limits.ruleFileBytes"
)

// allowance is what one file may hold beside its bytes, or the files of one upload together.
type allowance struct {
	values           *yamlfile.Budget
	items, mostItems int
	compiled         atomic.Int64
	mostCompiled     int64
	// advice is for an author who has run out of it.
	advice string
}

func newAllowance(limits Limits, advice string) *allowance {
	return &allowance{
		values: yamlfile.NewBudget(limits.FileBytes, advice), mostItems: max(limits.FileBytes, 1<<20) / bytesForItem,
		mostCompiled: int64(max(limits.FileBytes, DefaultLimits().FileBytes)) * compiledForByte, advice: advice,
	}
}

func (a *allowance) compilesTooLarge() bool { return a.compiled.Load() > a.mostCompiled }
