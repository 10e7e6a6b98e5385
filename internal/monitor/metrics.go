package monitor

import (
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/report"
	"github.com/unschedwatch/unschedwatch/reset"
)

const prefix = "unschedwatch_"

// metrics are a released format. No label may hold a pod name or message text.
type metrics struct {
	registry               *prometheus.Registry
	timeToSchedule, answer prometheus.Histogram
	resets, writeFailures  prometheus.Counter
	outcomes               *prometheus.CounterVec
}

func newMetrics(m *monitor) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), newPodCollector(m))
	with := promauto.With(registry)
	with.NewGauge(prometheus.GaugeOpts{
		Name: prefix + "build_info", Help: "Always 1, labelled with the version.",
		ConstLabels: prometheus.Labels{"version": m.Version, "goversion": runtime.Version()},
	}).Set(1)
	flag := func(name, help string, isSet func() bool) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 {
			if isSet() {
				return 1
			}
			return 0
		})
	}
	flag("api_reachable", "1 if the API server answers and the pod cache is current.", m.health.reachable)
	flag("leader", "1 if this process is the one that writes.", m.writing.Load)
	out := &metrics{
		registry: registry,
		timeToSchedule: with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "time_to_schedule_seconds", Help: "Time from a pod's first verdict until it got a node.",
			Buckets: []float64{1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400},
		}),
		answer: with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "reset_answer_seconds", Help: "Time from a reset until the scheduler placed the pod or wrote a new verdict.",
			Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 330},
		}),
		resets:        with.NewCounter(prometheus.CounterOpts{Name: prefix + "resets_total", Help: "Verdicts set to Unknown."}),
		writeFailures: with.NewCounter(prometheus.CounterOpts{Name: prefix + "write_failures_total", Help: "Failed tries to reset or restore."}),
		outcomes: with.NewCounterVec(prometheus.CounterOpts{Name: prefix + "reset_outcomes_total", Help: "Resets that have ended, by how."},
			[]string{"outcome"}),
	}
	for _, outcome := range []reset.Outcome{reset.Scheduled, reset.Confirmed, reset.Restored, reset.Gone} {
		out.outcomes.WithLabelValues(string(outcome))
	}
	return out
}

// podCollector counts pods at each scrape, so that no series outlives its pods.
type podCollector struct {
	monitor                                 *monitor
	pods, byCause, stale, oldest, requested *prometheus.Desc
}

func newPodCollector(m *monitor) *podCollector {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(prefix+name, help, labels, nil)
	}
	return &podCollector{
		monitor:   m,
		pods:      desc("pods", "Pods that wait for a node, by state.", "namespace", "state"),
		byCause:   desc("pods_by_cause", "Unschedulable and Reset pods, by main cause.", "namespace", "cause"),
		stale:     desc("stale_pods", "Unschedulable pods whose verdict is stale.", "namespace"),
		oldest:    desc("oldest_pod_age_seconds", "Longest wait among Unschedulable and Reset pods.", "namespace"),
		requested: desc("requested_resources", "Total requests of Unschedulable and Reset pods, in cores, bytes or units.", "resource"),
	}
}

func (c *podCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{c.pods, c.byCause, c.stale, c.oldest, c.requested} {
		out <- d
	}
}

func (c *podCollector) Collect(out chan<- prometheus.Metric) {
	pods, err := c.monitor.pods.ListByState(conditions.States()...)
	if err != nil {
		return // No series is the only honest answer before the first sync.
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
			out <- metric
		}
	}
	namespaces, demand := countPods(pods, c.monitor.Reset.Policy, c.monitor.clock.Now())
	for name, n := range namespaces {
		for _, state := range conditions.States() {
			gauge(c.pods, float64(n.states[state]), name, string(state))
		}
		for code, count := range n.causes {
			gauge(c.byCause, float64(count), name, string(code))
		}
		gauge(c.stale, float64(n.stale), name)
		gauge(c.oldest, n.oldest.Seconds(), name)
	}
	requests := explain.Requests(demand)
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
		if _, ok := requests[name]; !ok {
			gauge(c.requested, 0, string(name))
		}
	}
	for name, amount := range requests {
		gauge(c.requested, amount.AsFloat64Slow(), string(name))
	}
}

type namespaceCounts struct {
	states map[conditions.State]int
	causes map[explain.Code]int
	stale  int
	oldest time.Duration
}

func countPods(pods []*v1.Pod, policy reset.Policy, now time.Time) (namespaces map[string]*namespaceCounts, demand []*v1.Pod) {
	namespaces = map[string]*namespaceCounts{}
	demand = make([]*v1.Pod, 0, len(pods))
	parsed := report.Causes{}
	for _, pod := range pods {
		n := namespaces[pod.Namespace]
		if n == nil {
			n = &namespaceCounts{states: map[conditions.State]int{}, causes: map[explain.Code]int{}}
			namespaces[pod.Namespace] = n
		}
		state := conditions.StateOf(pod)
		if n.states[state]++; !state.IsDemand() {
			continue
		}
		demand = append(demand, pod)
		n.causes[parsed.Of(pod)[0].Code]++
		n.oldest = max(n.oldest, now.Sub(conditions.Since(pod)))
		if reset.IsStale(policy, pod, now) {
			n.stale++
		}
	}
	return namespaces, demand
}
