package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/unschedwatch/unschedwatch/internal/app/answers"
)

// checkCollector has the metrics of --check. It reads the result that the page shows.
type checkCollector struct {
	checker          *answers.Checker
	complete, atRisk *prometheus.Desc
}

func newCheckCollector(checker *answers.Checker) *checkCollector {
	return &checkCollector{
		checker:  checker,
		complete: newDesc("check_complete", "1 if there is a result of the checks, and nothing was unknown to them."),
		atRisk:   newDesc("workloads_at_risk", "Workloads that fail a check, or for which it could not be made.", "namespace", "check"),
	}
}

func (c *checkCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.complete
	out <- c.atRisk
}

func (c *checkCollector) Collect(metrics chan<- prometheus.Metric) {
	out := gauges(metrics)
	risks, err := c.checker.Latest()
	out.setFlag(c.complete, err == nil && risks.IsComplete())
	if err != nil {
		return
	}
	counts := map[[2]string]int{}
	for _, item := range risks.Items {
		counts[[2]string{item.Namespace, string(item.Check)}]++
	}
	for labels, count := range counts {
		out.set(c.atRisk, float64(count), labels[:]...)
	}
}
