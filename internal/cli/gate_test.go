package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	fourCPUs = `{apiVersion: v1, kind: Node, metadata: {name: only}, status: {allocatable: {cpu: "4", pods: "110"}}}`
	refused  = `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable,
  message: "0/1 nodes are available: 1 Insufficient cpu.", lastTransitionTime: "2026-12-25T06:00:00Z"}]}`
)

func podOf(namespace, name, cpu, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s},
  spec: {containers: [{name: c, resources: {requests: {cpu: %q, memory: 1}}}], %s}, %s}`, namespace, name, cpu, spec, status)
}

// fullNode is a dump in which team-b holds 3.5 of the 4 cpu, without the pods of that namespace.
func fullNode(waitingCPU string) []string {
	return []string{
		strings.Replace(fourCPUs, "pods:", "memory: 1Gi, pods:", 1),
		podOf("team-a", "small", "100m", "nodeName: only", ""), podOf("team-a", "waiting", waitingCPU, "", refused),
	}
}

func TestPartialDumpPassesNoGateAndVerifiesNoFix(t *testing.T) {
	partial := " -f " + saved(t, fullNode("4")...)
	whole := partial + " -f " + saved(t, podOf("team-b", "large", "3500m", "nodeName: only", ""))
	add := "plan --fail-if-short --add " + saved(t, podOf("team-a", "new", "1", "", ""))

	code, stdout, stderr := execute(t, add+partial)
	assert.Equal(t, exitCheckFailed, code)
	assert.Contains(t, stdout, "Unknown")
	assert.Contains(t, stderr, "the pods of only one namespace, team-a")
	_, stdout, _ = execute(t, "explain"+partial)
	assert.NotContains(t, stdout, "verified")
	assert.NotContains(t, stdout, "3900m")

	code, _, stderr = execute(t, add+whole)
	assert.Equal(t, exitCheckFailed, code)
	assert.NotContains(t, stderr, "Warning")
	_, stdout, _ = execute(t, "explain"+whole)
	assert.Contains(t, stdout, "400m free")
}

func TestPlanSaysWhereItDisagreesWithTheScheduler(t *testing.T) {
	dump := append(fullNode("1"), podOf("kube-system", "dns", "100m", "nodeName: only", ""))
	_, stdout, _ := execute(t, "plan -f "+saved(t, dump...))
	assert.Contains(t, stdout, "The scheduler and this plan disagree about 1 pod")
	_, stdout, _ = execute(t, "plan -o json -f "+saved(t, dump...))
	assert.Contains(t, stdout, `"disputed"`)

	dump[0] = strings.Replace(dump[0], "name: only", `name: only, creationTimestamp: "2026-12-25T06:30:00Z"`, 1)
	dump[2] = strings.Replace(dump[2], "0/1 nodes are available: 1 Insufficient cpu.", "no nodes available to schedule pods", 1)
	_, stdout, _ = execute(t, "plan -f "+saved(t, dump...))
	assert.Contains(t, stdout, "1 placed on the nodes that exist")
	assert.NotContains(t, stdout, "disagree", "the node came after the verdict")
}

func TestManifestUnderFilenamePassesNoGate(t *testing.T) {
	quiet := saved(t, fourCPUs, podOf("shop", "a", "1", "nodeName: only", ""), podOf("kube-system", "b", "1", "nodeName: only", ""))
	for _, manifest := range []string{
		deployment(1), podOf("shop", "huge", "64", "", ""),
		strings.Replace(deployment(1), "Deployment", "ReplicaSet", 1),
		strings.Replace(deployment(1), "apps/v1, kind: Deployment", "argoproj.io/v1alpha1, kind: Rollout", 1),
	} {
		file := saved(t, manifest)
		for _, gate := range []string{"plan --fail-if-short", "list --fail-if-stale"} {
			code, _, stderr := execute(t, gate+" -f "+quiet)
			require.Equal(t, exitDone, code, stderr)
			for _, input := range []string{file, filepath.Dir(file)} {
				code, stdout, stderr := execute(t, gate+" -f "+quiet+" -f "+input)
				assert.Equal(t, exitBadInput, code, manifest)
				assert.Contains(t, stderr, file+" holds manifests")
				assert.Contains(t, stderr, "plan --add")
				assert.Empty(t, stdout)
			}
		}
		code, _, stderr := execute(t, "plan -f "+quiet+" -f "+file)
		assert.Equal(t, exitDone, code)
		assert.Contains(t, stderr, "plan --add")
	}
}

func TestAbsurdAmountIsRefusedInEveryInput(t *testing.T) {
	absurd := podOf("shop", "absurd", "1e99999999", "", refused)
	for _, commandLine := range []string{
		"explain -f " + saved(t, absurd), "plan --add " + saved(t, absurd) + incident,
		"plan --node-type " + saved(t, strings.Replace(fourCPUs, `"4"`, `"1e-99999999"`, 1)) + incident,
	} {
		code, _, stderr := execute(t, commandLine)
		assert.Equal(t, exitBadInput, code)
		assert.Regexp(t, `\.cpu is .*: the amount is out of range`, stderr)
	}
}
