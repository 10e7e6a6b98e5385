package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shop = " -f " + testdata + "shop.yaml"

func TestDocsShowWhatTheCommandsPrint(t *testing.T) {
	example := regexp.MustCompile("(?s)\\$ unschedwatch ([^\n]* testdata/[^\n]*)\n(.*?)```")
	for file, least := range map[string]int{
		"README.md": 2, "docs/planned-work.md": 3, "docs/plan.md": 1, "docs/autoscalers.md": 3,
		"docs/causes.md": 1, "docs/fit.md": 1, "docs/commands.md": 1, "docs/dumps.md": 1, "docs/reset.md": 1, "docs/incidents.md": 1,
	} {
		text, err := os.ReadFile("../../" + file)
		require.NoError(t, err)
		examples := example.FindAllStringSubmatch(string(text), -1)
		assert.GreaterOrEqual(t, len(examples), least, file)
		for _, match := range examples {
			_, stdout, stderr := execute(t, strings.ReplaceAll(match[1], "testdata/", testdata))
			assert.Contains(t, []string{stderr + stdout, stdout + stderr}, match[2], "%s: %s", file, match[1])
		}
	}
}

func TestExitCodesOfScenarios(t *testing.T) {
	withoutBudgets := dumpOf(t, `{"kind":"Node","metadata":{"name":"a"},"status":{"allocatable":{"pods":"9"}}}`, `{"kind":"Node","metadata":{"name":"b"},"status":{"allocatable":{"pods":"9"}}}`,
		`{"kind":"Pod","metadata":{"name":"p\u001b[2J","namespace":"kube-system","ownerReferences":[{"kind":"Cluster","name":"pg\u001b[2J","controller":true}]},"spec":{"nodeName":"a"},"status":{"phase":"Running"}}`,
		`{"kind":"Pod","metadata":{"name":"q","namespace":"shop","ownerReferences":[{"kind":"Cluster","name":"pg","controller":true}]},"spec":{"nodeName":"b"},"status":{"phase":"Running"}}`)
	for _, c := range []struct {
		commandLine string
		code        int
		says        string
	}{
		{"plan --drain node-a" + shop, exitDone, "Not safe: "},
		{"plan --drain node-a --fail-if-short" + shop, exitCheckFailed, "Not safe: "},
		{"plan --restart shop/deploy/web --fail-if-short" + shop, exitDone, "Safe: "},
		{"plan --scale deploy/web=2 --drain node-c --fail-if-short -o name" + shop, exitCheckFailed, "auth/Deployment/login\n"},
		{"plan --drain a --fail-if-short" + withoutBudgets, exitCheckFailed, "Unknown: nothing was found to break, but not all poddisruptionbudgets were read"},
		{"plan --lose a --fail-if-short" + withoutBudgets, exitDone, "assumed to come back"},
		{"plan --drain node-x" + shop, exitBadInput, `no node is called "node-x"`},
		{"plan --lose pool=none" + shop, exitBadInput, "no node matches"},
		{"plan --scale deploy/api=3" + shop, exitBadInput, "no Deployment/api in any namespace"},
		{"plan --restart deploy/web -n auth" + shop, exitBadInput, "no Deployment/web in the namespace auth"},
		{"plan --scale deploy/web" + shop, exitBadInput, "like deploy/web=40"},
		{"plan --scale deploy/web=1 --scale deployment/web=2" + shop, exitBadInput, "both 1 and 2"},
		{"plan --scale deploy/web=999999" + shop, exitBadInput, "from 0 to"},
		{"plan --restart web" + shop, exitBadInput, "like deploy/web"},
		{"plan --one-at-a-time" + shop, exitBadInput, "goes with --drain"},
		{"check" + shop, exitDone, "Not safe: 2 of 2"},
		{"check --fail-if-short" + shop, exitCheckFailed, "4 checks did not pass"},
		{"check --only restart,Rollout --fail-if-short" + shop, exitDone, "Safe: no check fails for 2 workloads"},
		{"check -n auth --only Autoscale" + shop, exitDone, "Autoscale was left out"},
		{"check --fail-if-short" + withoutBudgets, exitCheckFailed, "Unknown: "},
		{"check --only Reboot" + shop, exitBadInput, "is no check"},
		{"check -n nowhere" + shop, exitBadInput, "does not exist"},
		{"check -l app=none" + shop, exitBadInput, "no workload matches"},
	} {
		code, stdout, stderr := execute(t, c.commandLine)
		assert.Equal(t, c.code, code, "%s: %s", c.commandLine, stderr)
		assert.Contains(t, stdout+stderr, c.says, c.commandLine)
		assert.NotContains(t, stdout+stderr, "\x1b", c.commandLine)
	}
}

func TestJSONOfScenarios(t *testing.T) {
	for file, commandLine := range map[string]string{"drain.json": "plan --drain node-c -o json", "check.json": "check -o json"} {
		code, stdout, stderr := execute(t, commandLine+shop)
		require.Zero(t, code, stderr)
		expectGolden(t, file, stdout)
	}
}

func TestALostPodIsNotAlsoToldAsShort(t *testing.T) {
	dump := dumpOf(t, `{"kind":"Node","metadata":{"name":"a"}}`,
		`{"kind":"Pod","metadata":{"name":"debug","namespace":"kube-system"},"spec":{"nodeName":"a"},"status":{"phase":"Running"}}`)
	_, stdout, stderr := execute(t, "plan --drain a"+dump)
	assert.Contains(t, stdout, "would block the drain of a", stderr)
	assert.Contains(t, stdout, "the pod, which has no controller")
	assert.NotContains(t, stdout, "pod short")
}
