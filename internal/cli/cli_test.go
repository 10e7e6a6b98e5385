package cli

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	testdata = "../../testdata/"
	dumps    = " -f " + testdata + "dump.json -f " + testdata + "states.yaml --now 2026-12-25T07:00:00Z"
)

func execute(t *testing.T, commandLine string) (code int, stdout, stderr string) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out, errOut strings.Builder
	a := &app{version: "v1.2.3", stdin: strings.NewReader(""), stdout: &out, stderr: &errOut, setVerbosity: func(int) error { return nil }, flushStderr: func() {}}
	return a.run(t.Context(), strings.Fields(commandLine)), out.String(), errOut.String()
}

func TestGolden(t *testing.T) {
	for file, commandLine := range map[string]string{
		"list.txt": "list", "list-wide.txt": "list --all-states -o wide", "list.json": "list --all-states -o json",
		"list.yaml": "list -l app=odd -o yaml", "list-name.txt": "list -o name", "list-namespace.txt": "list -n shop --older-than 1h",
		"explain.txt": "explain", "explain-wide.txt": "explain -o wide shop/db-0 pod/gated web-7d9c6b5f4-4xk2p", "explain.json": "explain -o json",
		"reset.txt": "reset --dry-run --max-outstanding 3 --older-than 1m", "reset.json": "reset --dry-run -n batch -o json",
		"explain-all-nodes.txt": "explain -n shop --all-nodes", "explain-quick.txt": "explain -n shop --quick",
		"none.json": "list -n empty -o json", "plan.txt": "plan", "plan-wide.txt": "plan -n shop -o wide", "plan.json": "plan -n shop -o json",
	} {
		code, stdout, stderr := execute(t, commandLine+dumps)
		require.Zero(t, code, stderr)
		assert.False(t, strings.ContainsFunc(stdout+stderr, func(r rune) bool {
			return r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
		}), "%s has a control character", file)

		if filepath.Ext(file) == ".txt" && stderr != "" {
			stdout += "--- stderr\n" + stderr
		}
		expectGolden(t, file, stdout)
	}
}

func expectGolden(t *testing.T, file, output string) {
	t.Helper()
	path := testdata + "golden/" + file
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(output), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), output, "after a deliberate change, run go test ./internal/cli -update")
}

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		commandLine string
		code        int
		says        string
	}{
		{"list", exitCluster, "KUBECONFIG"},
		{"list --fail-if-stale" + dumps, exitCheckFailed, "4 stale verdicts"},
		{"list --fail-if-stale --older-than 1h" + dumps, exitDone, "--all-states"},
		{"explain -f " + testdata + "states.yaml", exitDone, "no nodes"},
		{"lsit", exitBadInput, "Did you mean this?\n  list\n"},
		{"list extra", exitBadInput, "takes no pod names"},
		{"list -f " + testdata + "dump.json --now 2020-01-01T00:00:00Z", exitDone, "created after --now"},
		{"completion tcsh", exitBadInput, "tcsh"},
		{"list -o xml", exitBadInput, "table, wide"},
		{"list -v=-1", exitBadInput, "negative"},
		{"list -n Not/One", exitBadInput, "namespace"},
		{"list -l =a", exitBadInput, "bad selector"},
		{"list --context absent", exitBadInput, "absent"},
		{"list --request-timeout -1s", exitBadInput, "--request-timeout"},
		{"list --older-than -5m", exitBadInput, "negative"},
		{"list --older-than 5", exitBadInput, "unit"},
		{"list --settle 1s", exitBadInput, "--on-new-nodes"},
		{"list --now 2026-01-01T00:00:00Z", exitBadInput, "goes with -f"},
		{"list --before 2026-12-25T07:00:01Z" + dumps, exitBadInput, "future"},
		{"list --on-new-nodes -f " + testdata + "states.yaml", exitBadInput, "needs nodes"},
		{"list -f absent.json", exitBadInput, "absent.json"},
		{"list -f -", exitBadInput, "stdin: line 1: the file is empty"},
		{"explain absent" + dumps, exitBadInput, "not found"},
		{"explain deploy/Web_1" + dumps, exitBadInput, "KIND/NAME"},
		{"explain -n shpo" + dumps, exitDone, `the namespace "shpo" does not exist`},
		{"explain -n shpo db-0" + dumps, exitBadInput, `the namespace "shpo" does not exist`},
		{"explain deploy/absent" + dumps, exitDone, "Whether it exists is not known"},
		{"reset --older-than 1m --before 2020-01-01T00:00:00Z", exitBadInput, "choose one"},
		{"reset --write-qps NaN", exitBadInput, "--write-qps"},
		{"reset --max-outstanding -1", exitBadInput, "--max-outstanding"},
		{"reset --workers 0", exitBadInput, "--workers"},
		{"reset" + dumps, exitBadInput, "--dry-run"},
		{"monitor --on-new-nodes --older-than 1m", exitBadInput, "choose one"},
		{"monitor --reset --leader-elect --leader-elect-resource-name A/b", exitBadInput, "is not a name"},
		{"monitor --leader-elect --leader-elect-resource-name A/b", exitCluster, "KUBECONFIG"},
		{"snapshot -n shop", exitBadInput, "all namespaces"},
		{"snapshot a b", exitBadInput, "at most 1"},
		{"wait", exitBadInput, "names or -l"},
		{"wait a --for done", exitBadInput, "unknown stage"},
		{"wait a --count 2", exitBadInput, "label selector"},
		{"wait pod -l app=web --for=condition=Ready", exitCluster, "KUBECONFIG"},
		{"wait deployment web", exitCluster, "write deployment/web"},
		{"wait a Job/b", exitBadInput, "either pods or workloads"},
		{"wait CronJob/a", exitBadInput, "is not a Deployment"},
		{"wait Deployment/a -A", exitBadInput, "give -n"},
		{"wait Deployment/a --count 3", exitBadInput, "go with pods"},
		{"wait Deployment/a --for condition=Available", exitBadInput, "leave out --for"},
		{"wait a --for condition=Ready=false", exitBadInput, "unknown stage"},
		{"wait a --for condition=ready=True", exitCluster, "KUBECONFIG"},
		{"list --state Stuck", exitBadInput, "none of Gated"},
		{"list --state Reset --all-states", exitBadInput, "either"},
		{"list --watch" + dumps, exitBadInput, "does not go with -f"},
		{"list --sort-by .spec.priority", exitBadInput, `no field "spec"`},
		{"list -o jsonpath={.items[*].status.phase}", exitBadInput, `no field "status"`},
		{"list -o jsonpath={.items[", exitBadInput, "unterminated"},
		{"list -o jsonpath={.items[99].name}" + dumps, exitBadInput, "out of bounds"},
		{"list -o custom-columns=NAME", exitBadInput, "a header and a path"},
		{"list --as-user-extra team", exitBadInput, "key=value"},
		{"wait a/a b/b", exitBadInput, "one namespace"},
	} {
		code, stdout, stderr := execute(t, c.commandLine)
		assert.Equal(t, c.code, code, c.commandLine)
		assert.Contains(t, stderr, c.says, c.commandLine)
		if code == exitBadInput || code == exitCluster {
			assert.Empty(t, stdout, c.commandLine)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	_, stdout, _ := execute(t, "version")
	assert.Contains(t, stdout, "unschedwatch v1.2.3")
	_, stdout, _ = execute(t, "completion bash")
	assert.Contains(t, stdout, "__start_unschedwatch")
}

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	reference, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)
	root := (&app{program: "kubectl-unschedwatch"}).rootCommand()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		assert.Contains(t, cmd.Example, "kubectl unschedwatch ", cmd.Name())
		for _, word := range strings.Fields(cmd.LocalFlags().FlagUsages()) {
			if strings.HasPrefix(word, "--") && word != "--v" {
				assert.Contains(t, string(reference), strings.TrimRight(word, ","))
			}
		}
	}
}
