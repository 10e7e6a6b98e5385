package e2e

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// What is only at risk may happen once in fifty times. This file makes the real scheduler have that bad luck: pods leave in
// the order of a simulated run, and a taint that only lowers scores stands for whatever else makes it prefer a node.

const (
	dislikeKey  = "example.com/dislike"
	seedsToScan = 48
)

// course is the replacements of one simulated run, with their nodes, in the order in which they came.
type course []fit.Occupant

func (s *site) modelForScenarios() *fit.Cluster {
	cluster, unread, err := lister.FetchCluster(s.ctx, s.Client, nil, lister.ClusterOptions{Fit: fit.Options{KeepSpecs: true}, Also: scenario.Kinds()})
	require.NoError(s.t, err)
	require.Empty(s.t, unread)
	return cluster
}

// coursesThatHurt returns those in which a workload ends up short, or blocks the drain.
func (s *site) coursesThatHurt(victim workload.Key, cluster *fit.Cluster, played sim.Scenario) (courses []course) {
	prepared := must(sim.New(sim.Options{Cluster: cluster}).Prepare(played))(s.t)
	for seed := range uint64(seedsToScan) {
		result := prepared.Run(sim.RunOptions{Seed: seed + 1})
		blocks := slices.ContainsFunc(result.Blocks, func(b sim.Block) bool { return sim.KeyOf(b.Pod) == victim })
		if result.Shortfalls[victim] == nil && !blocks {
			continue
		}
		var c course
		for now := range result.Cluster().PodsIn(s.ns) {
			if before, ran := cluster.Pod(now.NamespacedName); !ran || before.Node != now.Node {
				c = append(c, now)
			}
		}
		slices.SortFunc(c, func(a, b fit.Occupant) int { return cmp.Or(turnOf(a)-turnOf(b), strings.Compare(a.Name, b.Name)) })
		courses = append(courses, c)
	}
	return courses
}

// turnOf reads the number that the simulator adds to the name of a pod. One of a StatefulSet may have none, and then goes first.
func turnOf(o fit.Occupant) int {
	_, number, _ := strings.Cut(o.Name, " #")
	turn, _ := strconv.Atoi(number)
	return turn
}

// steer has the pods of some closed nodes replaced as in a course. Those that have no part in it stay.
// remove reports whether a pod has gone.
func (s *site) steer(c course, closed []string, remove func(v1.Pod) bool) {
	for _, next := range c {
		app, name := next.Labels["app"], strings.Split(next.Name, " #")[0]
		pods := s.sortedPods()
		i := slices.IndexFunc(pods, func(pod v1.Pod) bool {
			isItsPredecessor := pod.Labels["app"] == app && (next.OwnerKind != workload.StatefulSet || pod.Name == name)
			return isItsPredecessor && pod.DeletionTimestamp == nil && slices.Contains(closed, pod.Spec.NodeName)
		})
		if i < 0 {
			continue // It replaces a victim of preemption.
		}
		s.kubectl("taint", "node", "--all", "--overwrite", dislikeKey+":PreferNoSchedule")
		s.kubectl("taint", "node", next.Node, dislikeKey+"-")
		before := s.started(closed...)[app]
		if s.within(shortWhile, func() bool { return remove(pods[i]) }) {
			s.withinBackoff(shortWhile, func() bool { return s.started(closed...)[app] > before })
		}
	}
}

func (s *site) evict(pod v1.Pod) bool {
	return s.Client.PolicyV1().Evictions(s.ns).Evict(s.ctx, &policyv1.Eviction{ObjectMeta: named(pod.Name)}) == nil
}

func (s *site) deletePod(pod v1.Pod) bool {
	return s.Client.CoreV1().Pods(s.ns).Delete(s.ctx, pod.Name, metav1.DeleteOptions{}) == nil
}
