package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/lister"
)

var (
	fitSeed  = flag.Uint64("fit-seed", 1, "seed of the cluster on which the model is compared with the scheduler")
	fitMinor = flag.Int("fit-minor", 0, "generate that cluster as for this version, to see where the scheduler's differs")
)

// witness is a filter extender. The scheduler calls it with the nodes that passed
// its own filters. It notes them and accepts none, so that no pod is placed.
type witness struct {
	mu     sync.Mutex
	passed map[string]sets.Set[string]
}

func (w *witness) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	var args extenderv1.ExtenderArgs
	if err := json.NewDecoder(request.Body).Decode(&args); err != nil {
		http.Error(reply, err.Error(), http.StatusBadRequest)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.passed[args.Pod.Name] = w.passed[args.Pod.Name].Union(sets.New(*args.NodeNames...))
	_ = json.NewEncoder(reply).Encode(extenderv1.ExtenderFilterResult{NodeNames: &[]string{}})
}

func (w *witness) saw(pod, node string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.passed[pod].Has(node)
}

func (e *env) startWitnessedScheduler() *witness {
	w := &witness{passed: map[string]sets.Set[string]{}}
	server := httptest.NewServer(w)
	e.t.Cleanup(server.Close)
	config := filepath.Join(e.t.TempDir(), "scheduler.yaml")
	require.NoError(e.t, os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 1000, burst: 1000}
percentageOfNodesToScore: 100
extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]
`, e.Kubeconfig, server.URL), 0o600))
	require.NoError(e.t, e.StartScheduler(e.ctx, "--config="+config))
	return w
}

func TestSchedulerAgreesWithTheModel(t *testing.T) {
	if shared.Minor < 31 {
		t.Skip("the model is compared with schedulers from 1.31")
	}
	e := onOwnCluster(t)
	options := clustergen.Options{Seed: *fitSeed, Nodes: 40, Running: 120, Waiting: 400, Minor: max(e.Minor, *fitMinor), IsQueued: true}
	generated := clustergen.New(options)
	for _, pod := range generated.Waiting {
		pod.Status.Conditions = nil // A verdict is to show that the scheduler has judged the pod.
	}
	e.createGenerated(generated)
	w := e.startWitnessedScheduler()
	var pods []*v1.Pod
	e.until("each pod has a verdict", func() bool {
		pods = must(lister.Fetch(e.ctx, e.Client, lister.Options{Trim: true}))(t)
		return len(pods) == options.Waiting
	})
	nominated := func(pod *v1.Pod) bool { return pod.Status.NominatedNodeName != "" }
	require.Len(t, slices.DeleteFunc(slices.Clone(pods), nominated), len(slices.DeleteFunc(slices.Clone(generated.Waiting), nominated)),
		"the scheduler has cleared a nomination, so it has not judged all pods on the same cluster")

	model, unread, err := lister.FetchCluster(e.ctx, e.Client, pods, lister.ClusterOptions{Fit: clustergen.FitOptions()})
	require.NoError(t, err)
	require.Empty(t, unread)
	states := map[fit.State]int{}
	for _, pod := range pods {
		for _, node := range model.Check(pod).Closest(options.Nodes) {
			states[node.State]++
			if passed := w.saw(pod.Name, node.Name); node.State != fit.Unknown && passed != (node.State == fit.Fits) {
				verdict, _ := conditions.Get(pod, v1.PodScheduled)
				t.Errorf("%s on %s: the model says %s %v, and the scheduler %q", pod.Name, node.Name, node.State, node.Blockers, verdict.Message)
			}
		}
	}
	total := options.Nodes * options.Waiting
	t.Logf("Kubernetes %s, %d pairs: %v", e.Version, total, states)
	assert.Greater(t, states[fit.Fits], total/20)
	assert.Less(t, states[fit.Unknown], total/100)

	e.PauseScheduler()
	e.expectTheSameFromADump("--namespace=batch") // To simulate the fixes for all of the pods would take minutes.
}

// expectTheSameFromADump saves the cluster both with the command and with kubectl. scope selects the pods that are explained in full.
func (e *env) expectTheSameFromADump(scope string) {
	e.t.Helper()
	explanations := [][]string{{"explain", scope, "--all-nodes"}, {"explain", "-A", "--quick"}}
	liveResults := e.expectTheSameFromASnapshot(append(explanations, []string{"plan", "-A"})...)

	for i, saved := range e.asJSON(explanations, "-f", e.file(e.kubectlGet())) {
		args, live := explanations[i], liveResults[i]
		assert.Empty(e.t, live.stderr+saved.stderr, args)
		assert.Contains(e.t, live.stdout, `"blockers"`)
		liveLines, savedLines := strings.Split(live.stdout, "\n"), strings.Split(saved.stdout, "\n")
		require.Len(e.t, savedLines, len(liveLines), args)
		for line := range liveLines {
			require.Equal(e.t, liveLines[line], savedLines[line], "%v, line %d", args, line+1)
		}
	}
}
