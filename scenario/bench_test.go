package scenario_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// fleet has 30 pods on each node, of 500 workloads with budgets. A tenth of those have anti-affinity or a spread.
func fleet(nodes int, cpu string) (objects []runtime.Object) {
	const workloads = 500
	for i := range nodes {
		objects = append(objects, node(fmt.Sprint("node-", i), cpu, fmt.Sprint("zone-", i%3)))
	}
	for w := range workloads {
		name, options := fmt.Sprint("app-", w), []pt.Option{pt.CPU(fmt.Sprint(600+w, "m")), pt.In(fmt.Sprint("team-", w%50))}
		switch w % 20 {
		case 0:
			options = append(options, pt.Avoids(name, v1.LabelHostname))
		case 10:
			options = append(options, pt.Spreads(name, v1.LabelTopologyZone))
		}
		var homes []string
		for i := w; i < 30*nodes; i += workloads {
			homes = append(homes, fmt.Sprint("node-", (i+i/nodes)%nodes))
		}
		pdb := budget(name, "maxUnavailable", "10%")
		pdb.Namespace = fmt.Sprint("team-", w%50)
		objects = append(append(objects, deployment(name, homes, options...)...), pdb)
	}
	return objects
}

// In the crowded cluster no pod has room on another node, so no drain can be proved safe, and each is run.
func BenchmarkCheck(b *testing.B) {
	for _, c := range []struct {
		name, cpu string
		nodes     int
	}{{"roomy-500", "36", 500}, {"roomy-5000", "36", 5000}, {"crowded-500", "18", 500}} {
		b.Run(c.name, func(b *testing.B) {
			cluster := model(fleet(c.nodes, c.cpu)...)
			for b.Loop() {
				_, err := scenario.New(cluster, scenario.Options{}).Check(b.Context(), scenario.CheckOptions{})
				require.NoError(b, err)
			}
		})
	}
}
