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
	if len(c.interned.entries) > 200 {
		t.Errorf("it remembers %d expressions", len(c.interned.entries))
	}
	if again, _ := c.Compile("a>-1", Scope{}); again != held {
		t.Error("an expression in use was compiled twice")
	}
}

func TestASourceIsParsedOnceForAllCompilers(t *testing.T) {
	steps := Scope{Steps: []Step{{Name: "a"}}}
	loader := NewChecker()
	loader.CompileCondition("x > a.y", steps)
	other := event.NewSchema()
	other.Field("first") // so that the schemas' slots differ
	for _, schema := range []*event.Schema{event.NewSchema(), other} {
		runtime.GC()
		x, _ := NewCompiler(schema).CompileCondition("x > a.y", steps)
		if check("x > a.y", steps, true) != loader.kept[0] {
			t.Error("it was parsed again")
		}
		if x.Fields()[0] != schema.Field("x") {
			t.Error("it reads the field of another schema")
		}
	}
	if x, _ := NewChecker().CompileCondition("x > a.y", Scope{}); x.ReadsSteps() {
		t.Error("it has the names of another scope")
	}
}
