package sim

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// siblings counts each workload's pods by node during a run. Until a workload is asked for, it keeps only what has changed.
type siblings struct {
	world   *World
	counts  map[workload.Key]map[string]int
	isWhole sets.Set[workload.Key]
}

func newSiblings(w *World) *siblings {
	return &siblings{world: w, counts: map[workload.Key]map[string]int{}, isWhole: sets.New[workload.Key]()}
}

func (s *siblings) add(o fit.Occupant, count int) {
	key := KeyOf(o)
	if s.counts[key] == nil {
		s.counts[key] = map[string]int{}
	}
	s.counts[key][o.Node] += count
}

func (s *siblings) byNode(key workload.Key) map[string]int {
	if !s.isWhole.Has(key) {
		s.isWhole.Insert(key)
		for _, o := range s.world.Occupants(key) {
			if !o.Terminating && !o.Nominated {
				s.add(o, 1)
			}
		}
	}
	return s.counts[key]
}
