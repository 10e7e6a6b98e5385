package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

const incident = " -f " + testdata + "incident.yaml --now 2026-12-25T07:00:00Z"

// saved writes YAML documents to a file, and returns its path.
func saved(t *testing.T, documents ...string) string {
	path := filepath.Join(t.TempDir(), "objects.yaml")
	require.NoError(t, os.WriteFile(path, []byte("---\n"+strings.Join(documents, "\n---\n")+"\n"), 0o600))
	return path
}

// deployment has pods of 2 cpu. The nodes of the incident have room for two.
func deployment(replicas int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d,
  template: {spec: {containers: [{name: web, resources: {limits: {cpu: "2"}}}]}}}}`, replicas)
}

func TestDocsShowWhatPlanPrints(t *testing.T) {
	const example = "plan -f testdata/incident.yaml"
	page, err := os.ReadFile("../../docs/plan.md")
	require.NoError(t, err)
	_, stdout, stderr := execute(t, strings.Replace(example, "testdata/", testdata, 1))
	assert.Contains(t, string(page), "$ unschedwatch "+example+"\n"+stderr+stdout+"```")
}

func TestWithManifestsOnlyTheirPodsAreShort(t *testing.T) {
	for args, want := range map[string]struct{ code, short int }{
		"":                                 {exitCheckFailed, 2},
		"-n empty":                         {exitDone, 0},
		"--add " + saved(t, deployment(2)): {exitDone, 0},
		"--add " + saved(t, deployment(5)): {exitCheckFailed, 3},
		"--add " + saved(t, deployment(0)): {exitDone, 0},
		"--add " + saved(t, `{kind: Pod, metadata: {name: p}, spec: {runtimeClassName: unread, containers: [{name: c}]}}`): {exitCheckFailed, 1},
	} {
		code, stdout, stderr := execute(t, "plan --fail-if-short -o json "+args+incident)
		assert.Equal(t, want.code, code, "%s: %s", args, stderr)
		var got report.Plan
		require.NoError(t, json.Unmarshal([]byte(stdout), &got))
		assert.Equal(t, want.short, got.Short, args)

		code, _, _ = execute(t, "plan "+args+incident)
		assert.Equal(t, exitDone, code, args)
	}
}

func TestNewNodesGetTheDaemonSetWhosePodIsPending(t *testing.T) {
	const agent = `containers: [{name: c, resources: {requests: {cpu: "1"}}}]`
	dump := saved(t,
		`{kind: Node, metadata: {name: a}, status: {allocatable: {cpu: "4", memory: 8Gi, pods: "9"}, conditions: [{type: Ready, status: "True"}]}}`,
		`{kind: Pod, metadata: {name: filler, namespace: other}, spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: "4"}}}]}}`,
		`{kind: Pod, metadata: {name: dns, namespace: kube-system}, spec: {nodeName: a, containers: [{name: c}]}}`,
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: kube-system}, spec: {template: {spec: {`+agent+`}}}}`,
		`{kind: Pod, metadata: {name: agent-1, namespace: kube-system, ownerReferences: [{kind: DaemonSet, name: agent, controller: true}]}, spec: {`+agent+`,
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}}}`)
	_, stdout, stderr := execute(t, "plan -o json -f "+dump+" --add "+saved(t, deployment(4)))
	var got report.Plan
	require.NoError(t, json.Unmarshal([]byte(stdout), &got), stderr)
	require.Len(t, got.Add, 1, stdout+stderr)
	assert.Equal(t, 4, got.Add[0].Count)
}

func TestPlanRefusesBadInput(t *testing.T) {
	add := func(document string) string { return "plan --add " + saved(t, document) + incident }
	nodeType := func(document string) string { return "plan --node-type " + saved(t, document) + incident }
	changed := func(from, to string) string { return add(strings.Replace(deployment(1), from, to, 1)) }
	for commandLine, says := range map[string]string{
		"plan web-0" + incident:                                               "takes no pod names",
		"plan --add - -f -":                                                   "stdin can be read only once",
		"plan --add absent.yaml" + incident:                                   "absent.yaml",
		"plan -f " + testdata + "states.yaml":                                 "a plan needs nodes",
		"plan -f " + saved(t, deployment(1)):                                  "plan --add",
		"explain -f " + saved(t, deployment(1)):                               "plan --add",
		changed("replicas: 1", "replicas: -1"):                                "negative number of pods",
		changed("replicas: 1", "replicas: many"):                              "Deployment/web",
		changed("replicas: 1", "replicas: 9999999"):                           "more pods than the limit",
		changed(`"2"`, "2 cores"):                                             `resources.limits.cpu is "2 cores": write an amount like 500m`,
		changed(`"2"`, `"-2"`):                                                "negative request",
		changed("apps/v1", "extensions/v1beta1"):                              `where "apps/v1" is wanted`,
		changed("Deployment", "Deploymnet"):                                   "no such kind",
		changed("{name: web}", "{}"):                                          "has no name",
		changed("replicas: 1", "strategy: {rollingUpdate: {maxSurge: half}}"): "a number or a percentage",
		add("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}"):                    "not patches",
		add("{kind: Job, metadata: {name: j}, spec: {completions: -1, template: {spec: {containers: [{name: c}]}}}}"): "negative number of pods",
		"wait -f " + saved(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"):                        "to wait for",
		nodeType(deployment(1)):                         "has no Node",
		nodeType("{kind: Node, metadata: {name: big}}"): "needs cpu and memory",
		nodeType(`{kind: Node, metadata: {name: general-a}, status: {capacity: {cpu: "8", memory: 8Gi}}}`): "has the name of",
	} {
		code, stdout, stderr := execute(t, commandLine)
		assert.Equal(t, exitBadInput, code, says)
		assert.Contains(t, stderr, says)
		assert.Empty(t, stdout, says)
	}
}

func TestPlanWarnsOfWhatItLeavesOut(t *testing.T) {
	for document, says := range map[string]string{
		strings.Replace(deployment(1), "limits", "limts", 1):                                                  "limts",
		strings.Replace(deployment(1), "apps/v1, kind: Deployment", "argoproj.io/v1alpha1, kind: Rollout", 1): "Rollout/web may make pods",
		"{apiVersion: v1, kind: resourcequota, metadata: {name: team}}":                                       "no such kind",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}":                                       "no workload",
	} {
		code, _, stderr := execute(t, "plan --add "+saved(t, document)+incident)
		assert.Equal(t, exitDone, code, stderr)
		assert.Contains(t, stderr, says)
	}
}

func TestNodesPolicySaysWhatADumpLacks(t *testing.T) {
	const (
		node = `{kind: Node, metadata: {name: new, creationTimestamp: "2026-12-25T06:50:00Z"},
  status: {allocatable: {cpu: "4", pods: "9"}, conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-12-25T06:50:00Z"}]}}`
		waiting = `{kind: Pod, metadata: {name: web %s}, spec: {containers: [{name: c}]},
  status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, lastTransitionTime: "2026-12-25T06:00:00Z"}]}}`
		running = `{kind: Pod, metadata: {name: other, namespace: kube-system}, spec: {nodeName: new, containers: [{name: c}]}}`
		written = `, managedFields: [{manager: kube-scheduler, subresource: status, time: "2026-12-25T06:00:00Z",
  fieldsV1: {"f:status": {"f:conditions": {'k:{"type":"PodScheduled"}': {"f:message": {}}}}}}]`
	)
	list := func(documents ...string) (code int, stderr string) {
		code, _, stderr = execute(t, "list --on-new-nodes --fail-if-stale --now 2026-12-25T07:00:00Z -f "+saved(t, documents...))
		return code, stderr
	}
	code, stderr := list(node, fmt.Sprintf(waiting, written), running)
	assert.Equal(t, exitCheckFailed, code, stderr)
	assert.NotContains(t, stderr, "Not known")

	code, stderr = list(node, fmt.Sprintf(waiting, written))
	assert.Equal(t, exitDone, code)
	assert.Contains(t, stderr, "running pods")

	_, stderr = list(node, fmt.Sprintf(waiting, ""), running)
	assert.Contains(t, stderr, "managedFields")
}
