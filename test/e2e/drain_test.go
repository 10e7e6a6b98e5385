package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	drains    = flag.Int("drains", 6, "generated clusters of which some nodes are drained")
	losses    = flag.Int("losses", 2, "generated clusters that lose a node or a zone")
	upgrades  = flag.Int("upgrades", 1, "generated clusters whose nodes are drained one at a time")
	snapshots = flag.String("snapshots", "", "save each of those clusters in this folder, with what was done to it and how that ended")
)

const (
	// cordonTaint is what the node controller, which does not run here, puts on a node that is cordoned.
	cordonTaint = v1.TaintNodeUnschedulable + ":NoSchedule"
	// evictionRetries is long enough for kubectl to try twice more, which it does every 5 seconds.
	evictionRetries = 11 * time.Second
)

// printedOutcome is all that is taken from the JSON of a scenario.
type printedOutcome struct {
	Verdict string
	Add     []struct {
		Like  string
		Count int
	}
	Unplaced, Lost []struct{ Count int }
	Blocked        []struct{ Code string }
}

func (s *site) foresee(args ...string) (outcome printedOutcome) {
	r := s.run(slices.Concat([]string{"plan", "--fail-if-short", "-o", "json"}, args)...)
	require.NoError(s.t, json.Unmarshal([]byte(r.stdout), &outcome), r.stderr)
	require.Equal(s.t, outcome.Verdict == "safe", r.code == 0, r.stderr)
	return outcome
}

// lacksOnlyRoom reports whether the plan says that its nodes are all that it takes.
func (o printedOutcome) lacksOnlyRoom() bool {
	return len(o.Add) > 0 && len(o.Unplaced) == 0 && !slices.ContainsFunc(o.Blocked, func(b struct{ Code string }) bool { return b.Code != "BudgetUsedUp" })
}

// started counts pods by the label app, except for those on some nodes.
func (s *site) started(without ...string) map[string]int {
	counts := map[string]int{}
	for _, pod := range s.allPods() {
		if hasStarted(&pod) && !slices.Contains(without, pod.Spec.NodeName) {
			counts[pod.Labels["app"]]++
		}
	}
	return counts
}

// lacking returns how many fewer pods than before have [site.started].
func (s *site) lacking(before layout, without ...string) map[string]int {
	lack, started := map[string]int{}, s.started(without...)
	for app, nodes := range before {
		if started[app] < len(nodes) && app != "agent" {
			lack[app] = len(nodes) - started[app]
		}
	}
	return lack
}

// recovers reports whether all workloads come to have as many pods as before.
func (s *site) recovers(before layout, without ...string) bool {
	return s.withinBackoff(2*shortWhile, func() bool { return len(s.lacking(before, without...)) == 0 })
}

// withinBackoff is like [site.within], but waits longer for a Job that has yet to replace a pod. It does so after 10 seconds, and then 20 or 40.
func (s *site) withinBackoff(stillness time.Duration, holds func() bool) bool {
	backsOff := func(job batchv1.Job) bool { // Its status may be stale until then, so its pods are counted.
		pods := slices.DeleteFunc(s.allPods(), func(pod v1.Pod) bool { return pod.Labels["app"] != job.Name || pod.DeletionTimestamp != nil })
		return len(pods) < int(*job.Spec.Parallelism) && len(job.Status.Conditions) == 0
	}
	return s.within(stillness, holds) ||
		(slices.ContainsFunc(must(s.Client.BatchV1().Jobs(s.ns).List(s.ctx, metav1.ListOptions{}))(s.t).Items, backsOff) && s.within(controllerBackoff, holds))
}

// drain reports whether kubectl gets to the end.
func (s *site) drain(nodes []string, flags ...string) (hasEnded bool) {
	s.kubectl(slices.Concat([]string{"taint", "node", "--overwrite"}, nodes, []string{cordonTaint})...)
	p := s.spawn(filepath.Join(s.Bin, "kubectl"), slices.Concat([]string{"drain", "--ignore-daemonsets", "--delete-emptydir-data"}, flags, nodes)...)
	defer p.Kill()
	hasExited := s.withinBackoff(evictionRetries, func() bool {
		select {
		case <-p.Exited():
			return true
		default:
			return false
		}
	})
	return hasExited && p.Wait() == 0
}

func (s *site) uncordon(node string) {
	s.kubectl("uncordon", node)
	s.kubectl("taint", "node", node, cordonTaint+"-")
}

// lose does what the node controller would. The taint controller, which does run, then deletes the pods.
func (s *site) lose(nodes ...string) {
	s.kubectl(slices.Concat([]string{"taint", "node", "--overwrite"}, nodes, []string{v1.TaintNodeUnreachable + ":NoSchedule"})...)
	s.kubectl(slices.Concat([]string{"taint", "node"}, nodes, []string{v1.TaintNodeUnreachable + ":NoExecute"})...)
}

func flagged(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}

// compare plans what happen then does, on generated clusters. choose picks the nodes. Where that went badly and the plan
// asks only for nodes, the same cluster is built again, and gets those first.
func compare(t *testing.T, count int, choose func(*estate) []string, args func(nodes []string) []string, happen func(s *site, before layout, nodes []string) (isGood bool)) {
	t.Parallel()
	var outcomes tally
	inParallel(t, count, func(s *site, seed int) {
		e, before := s.settle(seed)
		nodes := choose(e)
		plan, text := s.foresee(args(nodes)...), s.run(append([]string{"plan"}, args(nodes)...)...).stdout
		saved := filepath.Join(*snapshots, fmt.Sprint(t.Name(), "-", seed))
		if *snapshots != "" {
			s.succeeds(s.run("snapshot", saved+".json.gz"))
		}
		isGood := happen(s, before, nodes)
		sort := map[bool]string{true: "good", false: "bad"}[isGood]
		outcomes.add(sort, sort+", called "+plan.Verdict)
		if *snapshots != "" {
			require.NoError(s.t, os.WriteFile(saved+".txt", fmt.Appendln(nil, sort, args(nodes)), 0o600))
		}
		describe := func(what string) {
			s.t.Logf("%s: %v of %s\n%s\n%s", what, args(nodes), e, text, s.kubectl("get", "pods,poddisruptionbudgets", "-o", "wide"))
		}
		if isGood != (plan.Verdict == "safe") {
			describe(sort + ", called " + plan.Verdict)
		}
		if isGood || !plan.lacksOnlyRoom() {
			return
		}
		s.rebuild(e, before)
		s.carryOutFix(printedFix{Add: plan.Add})
		s.within(shortWhile/2, func() bool { return false }) // The DaemonSet's pods come first.
		outcomes.add("lacked room")
		if happen(s, before, nodes) {
			outcomes.add("lacked room, good with the nodes")
		} else {
			describe("bad with the nodes")
		}
	})
	outcomes.log(t)

	// The bounds are rounded down, but a sample may have two good cases that are at risk.
	n := outcomes.counts
	assert.LessOrEqual(t, n["bad, called safe"], n["bad"]/100)
	assert.LessOrEqual(t, n["good"]-n["good, called safe"], max(n["good"]/10, min(2, n["good, called atRisk"])))
	assert.LessOrEqual(t, n["lacked room"]-n["lacked room, good with the nodes"], n["lacked room"]/50)
	if count >= 200 {
		assert.GreaterOrEqual(t, 3*min(n["good"], n["bad"]), count)
	}
}

// someNodes returns some of those that were generated, in any order.
func (e *estate) someNodes(count int) (names []string) {
	for _, i := range e.Perm(len(e.nodes))[:min(count, len(e.nodes))] {
		names = append(names, e.nodes[i].Name)
	}
	return names
}

func (e *estate) nodesIn(name string) (names []string) {
	for _, node := range e.nodes {
		if node.Labels[zone] == name {
			names = append(names, node.Name)
		}
	}
	return names
}

func TestPlanForeseesADrain(t *testing.T) {
	choose := func(e *estate) []string { return e.someNodes(oneOf(e.Rand, 1, 1, 1, 2)) }
	args := func(nodes []string) []string { return flagged("--drain", nodes) }
	compare(t, *drains, choose, args, func(s *site, before layout, nodes []string) bool {
		return s.drain(nodes) && s.recovers(before, nodes...)
	})
}

func TestPlanForeseesALoss(t *testing.T) {
	choose := func(e *estate) []string {
		if e.zones > 1 && e.IntN(2) == 0 {
			return e.nodesIn("zone-1")
		}
		return e.someNodes(1)
	}
	args := func(nodes []string) []string { return flagged("--lose", nodes) }
	compare(t, *losses, choose, args, func(s *site, before layout, nodes []string) bool {
		s.lose(nodes...)
		return s.recovers(before, nodes...)
	})
}

// An upgrade is good if each drain ends, and all pods run again before its node is back.
func TestPlanForeseesAnUpgrade(t *testing.T) {
	choose := func(e *estate) []string { return e.someNodes(3) }
	args := func(nodes []string) []string { return append(flagged("--drain", nodes), "--one-at-a-time") }
	compare(t, *upgrades, choose, args, func(s *site, before layout, nodes []string) bool {
		for _, node := range nodes {
			if !s.drain([]string{node}) || !s.recovers(before, node) {
				return false
			}
			s.uncordon(node)
		}
		return true
	})
}
