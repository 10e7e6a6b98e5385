package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

// dumpOf saves objects that are written as JSON, and returns the flag that reads them.
func dumpOf(t *testing.T, objects ...string) string {
	path := filepath.Join(t.TempDir(), "dump.json")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(objects, "\n")), 0o600))
	return " -f " + path
}

func ownedPod(namespace, name, ownerKind, ownerName string) string {
	return fmt.Sprintf(`{"kind":"Pod","metadata":{"namespace":%q,"name":%q,"labels":{"pod-template-hash":"abc"},"ownerReferences":[{"kind":%q,"name":%q,"controller":true}]}}`,
		namespace, name, ownerKind, ownerName)
}

func TestExplainTakesWorkloadsAsKubectlDoes(t *testing.T) {
	dump := dumpOf(t,
		ownedPod("shop", "web-abc-1", "ReplicaSet", "web-abc"), ownedPod("shop", "db-0", "StatefulSet", "db"), ownedPod("shop", "agent-1", "DaemonSet", "agent"),
		ownedPod("shop", "manual-1", "Job", "manual"), ownedPod("shop", "train-1", "Job", "train"), ownedPod("job", "train", "Job", "other"),
		`{"apiVersion":"batch/v1","kind":"Job","metadata":{"namespace":"shop","name":"manual","ownerReferences":[{"kind":"CronJob","name":"report","controller":true}]}}`,
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"namespace":"shop","name":"idle"}}`,
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"namespace":"shop","name":"refused"},"spec":{"template":{"metadata":{"labels":{"app":"r"}}}},
		  "status":{"conditions":[{"type":"ReplicaFailure","status":"True","reason":"FailedCreate","message":"no"}]}}`)
	for args, want := range map[string]string{
		"deploy/web": "Deployment/web [web-abc-1]", "deployments.apps/web": "Deployment/web [web-abc-1]", "rs/web-abc": "Deployment/web [web-abc-1]",
		"sts/db": "StatefulSet/db [db-0]", "StatefulSet/db": "StatefulSet/db [db-0]", "po/db-0 pod/db-0 sts/db": "StatefulSet/db [db-0]",
		"ds/agent": "DaemonSet/agent [agent-1]", "cronjob/report": "CronJob/report [manual-1]", "job/manual": "CronJob/report [manual-1]",
		"deploy web": "Deployment/web [web-abc-1]", "pods db-0": "StatefulSet/db [db-0]", "deployment.apps web idle": "Deployment/web [web-abc-1]",
		"job/train": "Job/other [train]", "job.batch/train": "Job/train [train-1]",
		"deploy/refused": "Deployment/refused []", "-l app=r": "Deployment/refused []", "deploy/idle": "", "-l app=other": "",
	} {
		code, stdout, stderr := execute(t, "explain -n shop -o json "+args+dump)
		require.Zero(t, code, stderr)
		var output report.Explanation
		require.NoError(t, json.Unmarshal([]byte(stdout), &output))
		var got []string
		for _, item := range output.Items {
			got = append(got, fmt.Sprint(item.Workload, " ", item.Pods))
		}
		assert.Equal(t, want, strings.Join(got, ", "), args)
	}

	_, stdout, stderr := execute(t, "explain deploy/refused"+dump)
	assert.Regexp(t, `Deployment/refused +1 `, stdout, "the column counts the pods that are missing")
	assert.NotContains(t, stderr, "No pod")
	code, _, stderr := execute(t, "explain deploy/absent"+dump)
	assert.Equal(t, exitBadInput, code)
	assert.Contains(t, stderr, `deployment "absent" not found`)
}

func TestExplainForScripts(t *testing.T) {
	dump := dumpOf(t, ownedPod("shop", "db-0", "StatefulSet", "db"), ownedPod("shop", "db-1", "StatefulSet", "db"))
	for args, want := range map[string]struct {
		code   int
		stdout string
	}{
		"-o jsonpath={.items[*].workload.name}":                      {exitDone, "db"},
		"-o custom-columns=NAME:.workload.name,PODS:.count":          {exitDone, "NAME   PODS\ndb     2\n"},
		"--fail-if-stuck -o jsonpath={.items[0].rootCause.code}":     {exitCheckFailed, "SchedulerSilent"},
		"--fail-if-stuck -l app=other -o jsonpath={.items[*].count}": {exitDone, ""},
	} {
		code, stdout, stderr := execute(t, "explain "+args+dump)
		assert.Equal(t, want.code, code, stderr)
		assert.Equal(t, want.stdout, stdout, args)
	}
}

func TestExplainSaysThatAJobIsSuspended(t *testing.T) {
	dump := dumpOf(t, `{"kind":"Pod","metadata":{"namespace":"shop","name":"runs"},"spec":{"nodeName":"a"}}`,
		`{"apiVersion":"batch/v1","kind":"Job","metadata":{"namespace":"shop","name":"load"},"spec":{"suspend":true}}`)
	for _, args := range []string{"", "job/load"} {
		_, _, stderr := execute(t, "explain -n shop "+args+dump)
		assert.Regexp(t, "Job/load .*suspended", stderr)
	}
}

// A dump can have names that no API server would take.
func TestAPastedCommandHasTheWordsOfTheJSON(t *testing.T) {
	const name = `a' "b" $(exit 1) $HOME; *` + "`exit 1` \\"
	quoted, err := json.Marshal(name)
	require.NoError(t, err)
	dump := dumpOf(t, strings.ReplaceAll(`
		{"kind":"Node","metadata":{"name":"a"},"spec":{"taints":[{"key":"team","value":NAME,"effect":"NoSchedule"}]},"status":{"allocatable":{"pods":"9"}}}
		{"kind":"Pod","metadata":{"namespace":"kube-system","name":"runs"},"spec":{"nodeName":"a"}}
		{"kind":"Pod","metadata":{"namespace":NAME,"name":NAME},"spec":{"containers":[{"name":"c"}]},"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable",
		  "message":"0/1 nodes are available: 1 node(s) had untolerated taint(s)."}]}}`, "NAME", string(quoted)))
	_, stdout, _ := execute(t, "explain -o json"+dump)
	var output report.Explanation
	require.NoError(t, json.Unmarshal([]byte(stdout), &output))
	require.NotEmpty(t, output.Items[0].Fixes[0].Commands, stdout)
	want := output.Items[0].Fixes[0].Commands[0]
	require.Contains(t, want, "pod/"+name)

	_, stdout, _ = execute(t, "explain"+dump)
	_, line, hasCommand := strings.Cut(stdout, "Run:\n")
	require.True(t, hasCommand, stdout)
	line, _, _ = strings.Cut(line, "\n")
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", `kubectl() { printf '%s\n' kubectl "$@"; };`+line).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(want, "\n")+"\n", string(printed))
}

func TestManyGroupsGetATableAndTheDetailsOfTheLargest(t *testing.T) {
	var pods []string
	for i := range manyGroups + 1 {
		pods = append(pods, ownedPod("shop", fmt.Sprint("pod-", i), "Job", fmt.Sprint("job", i)))
	}
	dump := dumpOf(t, append(pods, ownedPod("shop", "second", "Job", "job9"))...)
	_, stdout, _ := execute(t, "explain"+dump)
	assert.Equal(t, manyGroups+1, strings.Count(stdout, "SchedulerSilent"))
	assert.Equal(t, largestGroups, strings.Count(stdout, "Cause:"))
	assert.Contains(t, stdout, "\nJob/job9 in shop")
	_, stdout, _ = execute(t, "explain -o wide"+dump)
	assert.Equal(t, manyGroups+1, strings.Count(stdout, "Cause:"))
}

func TestADamagedWorkloadIsLeftOutWithAWarning(t *testing.T) {
	dump := dumpOf(t, ownedPod("shop", "db-0", "StatefulSet", "db"), `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"replicas":"3"}}`)
	code, stdout, stderr := execute(t, "explain"+dump)
	assert.Equal(t, exitDone, code)
	assert.Contains(t, stdout, "StatefulSet/db")
	assert.Contains(t, stderr, "The first is Deployment web")
}
