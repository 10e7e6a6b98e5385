package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/reset"
)

// podCollector has the metrics that need only the waiting pods.
type podCollector struct {
	monitor                                     *monitor
	pods, byCause, stale, oldest, oldestByState *prometheus.Desc
	requested, omitted                          *prometheus.Desc
	resources                                   labelValues
}

func newPodCollector(m *monitor) *podCollector {
	return &podCollector{
		monitor:       m,
		pods:          newDesc("pods", "Pods that wait for a node, by state.", "namespace", "state"),
		byCause:       newDesc("pods_by_cause", "Unschedulable and Reset pods, by main cause.", "namespace", "cause"),
		stale:         newDesc("stale_pods", "Unschedulable pods whose verdict is stale.", "namespace"),
		oldest:        newDesc("oldest_pod_age_seconds", "Longest wait among Unschedulable and Reset pods.", "namespace"),
		oldestByState: newDesc("oldest_waiting_pod_age_seconds", "Longest wait in each state. A pod whose gates have all been lifted counts as Unjudged.", "namespace", "state"),
		requested:     newDesc("requested_resources", "Total requests of Unschedulable and Reset pods, in cores, bytes or units.", "resource"),
		omitted:       newDesc("requested_resources_omitted", "Resources that those pods request, and that have no series because there are too many."),
	}
}

func (c *podCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{c.pods, c.byCause, c.stale, c.oldest, c.oldestByState, c.requested, c.omitted} {
		out <- d
	}
}

func (c *podCollector) Collect(metrics chan<- prometheus.Metric) {
	pods, err := c.monitor.pods.ListByState(conditions.States()...)
	if err != nil {
		return // No series is the only honest answer before the first sync.
	}
	out, now := gauges(metrics), c.monitor.clock.Now()
	namespaces, demand := c.count(pods, now)
	for name, n := range namespaces {
		for _, state := range conditions.States() {
			out.set(c.pods, float64(n.states[state]), name, string(state))
		}
		for code, count := range n.causes {
			out.set(c.byCause, float64(count), name, string(code))
		}
		for state, age := range n.oldest {
			out.set(c.oldestByState, age.Seconds(), name, string(state))
		}
		out.set(c.stale, float64(n.stale), name)
		out.set(c.oldest, max(n.oldest[conditions.Unschedulable], n.oldest[conditions.Reset]).Seconds(), name)
	}
	c.collectRequests(out, demand, now)
}

type namespaceCounts struct {
	states map[conditions.State]int
	oldest map[conditions.State]time.Duration
	causes map[explain.Code]int
	stale  int
}

func (c *podCollector) count(pods []*v1.Pod, now time.Time) (namespaces map[string]*namespaceCounts, demand []*v1.Pod) {
	namespaces = map[string]*namespaceCounts{}
	demand = make([]*v1.Pod, 0, len(pods))
	for _, pod := range pods {
		n := namespaces[pod.Namespace]
		if n == nil {
			n = &namespaceCounts{states: map[conditions.State]int{}, oldest: map[conditions.State]time.Duration{}, causes: map[explain.Code]int{}}
			namespaces[pod.Namespace] = n
		}
		state := conditions.StateOf(pod)
		n.states[state]++
		if state == conditions.Gated && len(pod.Spec.SchedulingGates) == 0 {
			state = conditions.Unjudged // Its condition says that it is gated until a scheduler answers, which none may ever do.
		}
		n.oldest[state] = max(n.oldest[state], now.Sub(conditions.Since(pod)))
		if !state.IsDemand() {
			continue
		}
		demand = append(demand, pod)
		n.causes[c.monitor.causes.Of(pod)[0].Code]++
		if reset.IsStale(c.monitor.Reset.Policy, pod, now) {
			n.stale++
		}
	}
	return namespaces, demand
}

// maxPlausibleResources is the most resources that a real pod asks for.
const maxPlausibleResources = 10

// collectRequests bounds the series, since a pod's author can make up any number of
// resources. A pod that asks for implausibly many adds to the series that exist, and starts none.
func (c *podCollector) collectRequests(out gauges, pods []*v1.Pod, now time.Time) {
	totals := explain.Requests(pods)
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage} {
		if amount, isRequested := totals[name]; isRequested || name != v1.ResourceEphemeralStorage {
			out.set(c.requested, amount.AsFloat64Slow(), string(name))
		}
		delete(totals, name)
	}
	askers := map[string]int{}
	for i := 0; i < len(pods) && len(totals) > 0; i++ {
		if names := requestedNames(pods[i]); len(names) <= maxPlausibleResources {
			for name := range names {
				if _, isRare := totals[name]; isRare {
					askers[string(name)]++
				}
			}
		}
	}
	admitted, omitted := c.resources.admit(askers, now), 0
	for name, amount := range totals {
		if admitted.Has(string(name)) {
			out.set(c.requested, amount.AsFloat64Slow(), string(name))
		} else {
			omitted++
		}
	}
	out.set(c.omitted, float64(omitted))
}

func requestedNames(pod *v1.Pod) sets.Set[v1.ResourceName] {
	names := sets.KeySet(pod.Spec.Overhead)
	insert := func(requests v1.ResourceList) {
		for name := range requests {
			names.Insert(name)
		}
	}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			insert(containers[i].Resources.Requests)
		}
	}
	if pod.Spec.Resources != nil {
		insert(pod.Spec.Resources.Requests)
	}
	return names
}
