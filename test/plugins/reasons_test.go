package plugins_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/explain"
)

// TestEveryReasonOfThePluginsIsUnderstood reads the source of the scheduler that go.mod
// names, so after an upgrade it lists the wordings that the parser has yet to learn.
func TestEveryReasonOfThePluginsIsUnderstood(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "k8s.io/kubernetes/pkg/scheduler/framework/plugins").Output()
	require.NoError(t, err)
	// Preemption's words follow the causes. The others are about gated pods, and about pods that have a node.
	notInVerdicts := []string{"defaultpreemption", "schedulinggates", "deferredpodscheduling", "testing"}
	reasons := map[string]string{}
	require.NoError(t, filepath.WalkDir(strings.TrimSpace(string(root)), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(notInVerdicts, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err == nil {
			for _, reason := range reasonsIn(file) {
				reasons[reason] = filepath.Base(path)
			}
		}
		return err
	}))

	t.Logf("%d reasons", len(reasons))
	for _, sample := range []string{"node(s) were unschedulable", "Insufficient cpu", "cannot allocate all claims", "x CSI driver is not installed on the node"} {
		assert.Contains(t, reasons, sample, "the search misses one way to give a reason")
	}
	for reason, file := range reasons {
		assert.NotEqual(t, explain.Other, explain.Parse("0/1 nodes are available: " + reason + ".")[0].Code, "%s: %s", file, reason)
	}
}

// reasonsIn returns what is named as a reason or a message, and the texts of refusals.
func reasonsIn(file *ast.File) (reasons []string) {
	isNamedAsReason := regexp.MustCompile(`(?i)^(err)?reason`).MatchString
	// These functions refuse to batch pods, or run after the filters.
	givesNoCause := regexp.MustCompile(`^Sign|PostFilter|^deallocate|^unreserve`).MatchString
	add := func(expressions ...ast.Expr) {
		for _, e := range expressions {
			if text := textOf(e); text != "" {
				reasons = append(reasons, text)
			}
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			return !givesNoCause(n.Name.Name)
		case *ast.ValueSpec:
			if isNamedAsReason(n.Names[0].Name) {
				add(n.Values...)
			}
		case *ast.AssignStmt:
			if strings.HasSuffix(lastName(n.Lhs[0]), "Msg") {
				add(n.Rhs...)
			}
		case *ast.KeyValueExpr:
			if isNamedAsReason(lastName(n.Key)) {
				add(n.Value)
			}
		case *ast.CallExpr:
			switch name := lastName(n.Fun); {
			case name == "NewStatus" && strings.HasPrefix(lastName(n.Args[0]), "Unschedulable"):
				add(n.Args[1:]...)
			case name == "statusUnschedulable":
				add(n.Args[1])
			case name == "AppendReason":
				add(n.Args...)
			}
		}
		return true
	})
	return reasons
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	default:
		return ""
	}
}

// textOf returns a literal, or a format with made-up arguments, and otherwise "".
func textOf(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value)
		return text
	case *ast.CallExpr:
		if lastName(e.Fun) == "Sprintf" {
			return strings.NewReplacer("%s", "x", "%v", "x", "%+v", "x", "%q", `"x"`, "%d", "1").Replace(textOf(e.Args[0]))
		}
	}
	return ""
}
