package rules

import (
	"sync/atomic"

	"github.com/cepd/cepd/internal/lang/yamlfile"
)

const (
	// bytesForItem sets the limit on rules and lists: one for so many bytes of the limit on a file's size.
	// Loading the smallest rule takes 200 times the size of its text.
	bytesForItem = 128
	// compiledForByte is how much memory a file's rules may compile to, for each byte of its size limit.
	compiledForByte = 48

	splitTheFile = "split the file, or raise limits.ruleFileBytes"
)

// allowance holds the limits other than size, and how much of them is used. It covers one file, or all files of one upload.
type allowance struct {
	values           *yamlfile.Budget
	items, mostItems int
	compiled         atomic.Int64
	mostCompiled     int64
	// advice ends the message about a limit that is exceeded.
	advice string
}

func newAllowance(limits Limits, advice string) *allowance {
	return &allowance{
		values: yamlfile.NewBudget(limits.FileBytes, advice), mostItems: max(limits.FileBytes, 1<<20) / bytesForItem,
		mostCompiled: int64(max(limits.FileBytes, DefaultLimits().FileBytes)) * compiledForByte, advice: advice,
	}
}

func (a *allowance) compilesTooLarge() bool { return a.compiled.Load() > a.mostCompiled }
