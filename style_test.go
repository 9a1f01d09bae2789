package sparklog_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The header of an if or a switch may only give a value to what it then tests. The linter's
// initClause finds calls and increments there, but not an assignment to something else.
func TestNoSideEffectHidesInAHeader(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.Contains(path, "node_modules") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		for node := range ast.Preorder(file) {
			switch s := node.(type) {
			case *ast.IfStmt:
				if !assignsWhatIsTested(s.Init, s.Cond) {
					t.Errorf("%s: give the statement a line of its own", files.Position(s.Pos()))
				}
			case *ast.SwitchStmt:
				if !assignsWhatIsTested(s.Init, s.Tag, s.Body) {
					t.Errorf("%s: give the statement a line of its own", files.Position(s.Pos()))
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func assignsWhatIsTested(header ast.Stmt, tests ...ast.Node) bool {
	assignment, ok := header.(*ast.AssignStmt)
	if !ok || assignment.Tok != token.ASSIGN {
		return header == nil || ok && assignment.Tok == token.DEFINE
	}
	for _, test := range slices.DeleteFunc(tests, func(test ast.Node) bool { return test == nil }) {
		for node := range ast.Preorder(test) {
			tested, ok := node.(ast.Expr)
			if ok && slices.ContainsFunc(assignment.Lhs, func(e ast.Expr) bool { return types.ExprString(e) == types.ExprString(tested) }) {
				return true
			}
		}
	}
	return false
}
