package integration

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"
)

// headerStatement returns the statement before the semicolon of an if or a switch, or nil.
func headerStatement(node ast.Node) ast.Stmt {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init
	case *ast.SwitchStmt:
		return node.Init
	case *ast.TypeSwitchStmt:
		return node.Init
	}
	return nil
}

// A reader expects a header only to test something, and so misses an assignment or a call that is put there.
// No linter of golangci-lint refuses those and still allows "if err := f(); err != nil".
func TestIfAndSwitchHeadersOnlyDeclare(t *testing.T) {
	positions := token.NewFileSet()
	must(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			header := headerStatement(node)
			assignment, assigns := header.(*ast.AssignStmt)
			if header != nil && (!assigns || assignment.Tok != token.DEFINE) {
				t.Errorf("%s: give this statement its own line", positions.Position(header.Pos()))
			}
		}
		return nil
	}))
}
