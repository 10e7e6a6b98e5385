package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

// Each pod in testdata/causes names its main cause in a label. Schedulers of
// these versions report an unhealthy node as a taint, so NodeNotReady and
// NodePressure cannot be produced; nor can Quota, which is other schedulers'.
func TestSchedulerCauses(t *testing.T) {
	e := onOwnCluster(t)
	var schedulerFlags []string
	files := []string{"common"}
	if e.Minor >= 34 {
		files = append(files, "devices")
	}
	if e.Minor >= 37 {
		files, schedulerFlags = append(files, "gang"), []string{"--feature-gates=GenericWorkload=true"}
		e.KillAPIServer()
		require.NoError(t, e.StartAPIServer(e.ctx, append(schedulerFlags, "--runtime-config=api/all=true")...))
	}
	for _, file := range files {
		e.kubectl("create", "-f", filepath.Join(controlplane.Root(), "testdata", "causes", file+".yaml"))
	}
	require.NoError(t, e.StartScheduler(e.ctx, schedulerFlags...))

	seen := map[explain.Code]bool{}
	for _, pod := range e.inState(conditions.States()...) {
		if pod.Labels["cause"] == "" {
			continue
		}
		want := explain.Code(pod.Labels["cause"])
		seen[want] = true
		e.until(pod.Name+" is judged", func() bool { return len(explain.Causes(e.get(pod.Name))) > 0 })
		c, _ := conditions.Get(e.get(pod.Name), v1.PodScheduled)
		causes := explain.Parse(c.Message)
		t.Logf("%s: %s", pod.Name, c.Message)
		i := slices.IndexFunc(causes, func(cause explain.Cause) bool { return cause.Code == want })
		require.GreaterOrEqual(t, i, 0, "no %s in %s", want, c.Message)
		// 1.25 gives every reason for every node, so the main cause is certain
		// only if it covers them all.
		if e.Minor > 25 || strings.HasPrefix(c.Message, fmt.Sprintf("0/%d ", causes[i].Nodes)) {
			assert.Equal(t, want, causes[0].Code, c.Message)
		}
		for _, cause := range causes {
			if cause.Code == explain.Other {
				assert.Equal(t, "node is filtered out by the prefilter result", cause.Detail, c.Message)
			}
		}
	}
	assert.Len(t, seen, 11+len(files), "%v", seen)
}
