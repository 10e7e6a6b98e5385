package demand

import (
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
)

// InOrderOfPlacing returns the placements of a plan in the order that makes each valid.
func InOrderOfPlacing(cluster *fit.Cluster, pods []*v1.Pod) (placements []Placement) {
	p, _ := pack(cluster, pods, PlanOptions{})
	for _, placed := range p.placed {
		placements = append(placements, Placement{placed.pod, placed.bin.name})
	}
	return placements
}
