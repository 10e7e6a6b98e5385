package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/testing/answerkey"
)

// The snapshots are from "make karpenter", "make kueue" and "make cluster-autoscaler", with SAVE=1.
func TestStatesSavedBesideAutoscalers(t *testing.T) {
	keys, err := filepath.Glob(testdata + "autoscalers/*.key.json")
	require.NoError(t, err)
	require.NotEmpty(t, keys)
	for _, path := range keys {
		stem := strings.TrimSuffix(path, ".key.json")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			var key answerkey.Saved
			require.NoError(t, json.Unmarshal(text, &key))
			run := key.FromSnapshot(func(args ...string) string {
				code, stdout, stderr := execute(t, strings.Join(args, " "))
				require.Zero(t, code, stderr)
				assert.NotContains(t, stderr, "Warning")
				return stdout
			}, stem+".json.gz", key.SavedAt)
			assert.Empty(t, key.ExplainMisses(run), run("explain"))
			assert.Empty(t, key.PlanMisses(run), run("plan"))
		})
	}
}

func TestAQueuedJobIsNotStuck(t *testing.T) {
	code, stdout, _ := execute(t, "explain --fail-if-stuck -f "+testdata+"autoscalers/kueue-quota-is-in-use.json.gz")
	assert.Contains(t, stdout, "Queued(team)")
	assert.Zero(t, code, "waiting is what a queue is for")
}

func TestADumpWithAnAutoscalerIsJudgedAtItsOwnTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dump.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-autoscaler-status, namespace: kube-system},
  data: {status: "time: 2026-12-25 07:00:00 +0000 UTC\nnodeGroups: [{name: large, health: {maxSize: 3}}]"}}
---
{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 2, pods: 10}, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop, creationTimestamp: "2026-12-25T06:59:55Z"}, spec: {containers: [{name: c, resources: {requests: {cpu: 8}}}]},
  status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, lastTransitionTime: "2026-12-25T06:59:55Z"}]}}
`), 0o600))
	for now, want := range map[string]string{"": "groups at size zero", "--now=2026-12-25T08:00:00Z": "seems to have stopped"} {
		code, stdout, stderr := execute(t, "explain -f "+path+" "+now)
		require.Zero(t, code, stderr)
		assert.Contains(t, stdout, want)
	}
}
