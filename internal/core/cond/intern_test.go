package cond

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

func TestCompilerForgetsOnlyExpressionsThatNobodyHolds(t *testing.T) {
	c := NewCompiler(event.NewSchema())
	held, _ := c.Compile("a > -1", Scope{})
	for i := range 1000 {
		c.Compile(fmt.Sprint("a > ", i), Scope{})
		if i%50 == 0 {
			runtime.GC()
		}
	}
	if len(c.interned) > 200 {
		t.Errorf("it remembers %d expressions", len(c.interned))
	}
	if again, _ := c.Compile("a>-1", Scope{}); again != held {
		t.Error("an expression in use was compiled twice")
	}
}
