package cond

import (
	"iter"

	"github.com/cepd/cepd/internal/event"
)

// The signatures alone: nothing compiles to an Expr yet.

type Env struct {
	Event     *event.Event
	History   History
	Key       []string
	KeyIsList bool
	Values    []event.Value
	Lists     *Lists
}
type (
	Compiler struct{}
	Expr     struct{}
	Index    struct{}
	List     struct{}
	Lists    struct{}
)

var unbuilt = []Problem{{Message: "expressions are not built yet"}}

func NewCompiler(*event.Schema) *Compiler                              { return &Compiler{} }
func (c *Compiler) Compile(string, Scope) (*Expr, []Problem)           { return nil, unbuilt }
func (c *Compiler) CompileCondition(string, Scope) (*Expr, []Problem)  { return nil, unbuilt }
func (c *Compiler) Len() int                                           { return 0 }
func (x *Expr) ID() int                                                { return 0 }
func (x *Expr) String() string                                         { return "" }
func (x *Expr) Test(*Env) (bool, error)                                { return false, nil }
func (x *Expr) Value(*Env) (event.Value, error)                        { return event.Value{}, nil }
func (x *Expr) Key(*Env) (text string, ok bool, err error)             { return }
func (x *Expr) AppendJSON(dst []byte, _ *Env) ([]byte, error)          { return dst, nil }
func (x *Expr) ReadsSteps() bool                                       { return false }
func (x *Expr) ReadsSubject() bool                                     { return false }
func (x *Expr) ReadsHeaders() bool                                     { return false }
func (x *Expr) Fields() []*event.Field                                 { return nil }
func (x *Expr) Lists() []ListUse                                       { return nil }
func (x *Expr) Guard() *Expr                                           { return nil }
func (x *Expr) Why(*Env, func(*event.Field) bool) string               { return "" }
func NewIndex([]*Expr) *Index                                          { return &Index{} }
func (ix *Index) AppendCandidates(dst []int32, _ *event.Event) []int32 { return dst }
func NewList([]event.Value) *List                                      { return &List{} }
func NewTable(iter.Seq2[string, event.Value]) *List                    { return &List{} }
func (l *List) IsTable() bool                                          { return false }
func (l *List) Len() int                                               { return 0 }
func NewLists(map[string]*List) *Lists                                 { return &Lists{} }
func SplitCall(string) (name string, args []string, problem *Problem)  { return "", nil, &unbuilt[0] }
