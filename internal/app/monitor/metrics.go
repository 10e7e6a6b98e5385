package monitor

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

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
	if m.mirror != nil {
		registry.MustRegister(newFitCollector(m.answers))
	}
	if m.checker != nil {
		registry.MustRegister(newCheckCollector(m.checker))
	}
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

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

// gauges takes the series of a collector, which counts at each scrape so that no series outlives its pods.
type gauges chan<- prometheus.Metric

func (out gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
		out <- metric
	}
}

func (out gauges) setFlag(desc *prometheus.Desc, isSet bool) {
	if isSet {
		out.set(desc, 1)
	} else {
		out.set(desc, 0)
	}
}
