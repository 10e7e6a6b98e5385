package plugins

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Place puts pod on the first node that passes the filters, and reports whether one did.
// It scores no node, and each search begins where the last one ended.
func (s *Scheduler) Place(ctx context.Context, pod *v1.Pod) (bool, error) {
	return s.placeAmong(ctx, pod, len(s.nodes))
}

// PlaceOnNew adds node if pod passes the filters there, and puts pod on it.
func (s *Scheduler) PlaceOnNew(ctx context.Context, pod *v1.Pod, node *v1.Node) (bool, error) {
	s.cache.AddNode(logr.Discard(), node)
	if err := s.refresh(); err != nil {
		return false, err
	}
	s.next = slices.IndexFunc(s.nodes, func(info fwk.NodeInfo) bool { return info.Node().Name == node.Name })
	if placed, err := s.placeAmong(ctx, pod, 1); placed || err != nil {
		return placed, err
	}
	if err := s.cache.RemoveNode(logr.Discard(), node); err != nil {
		return false, err
	}
	return false, s.refresh()
}

func (s *Scheduler) placeAmong(ctx context.Context, pod *v1.Pod, count int) (bool, error) {
	state := framework.NewCycleState()
	if _, status, _ := s.profile.RunPreFilterPlugins(ctx, state, pod); !status.IsSuccess() {
		return false, failure(status)
	}
	for i := range count {
		position := (s.next + i) % len(s.nodes)
		status := s.profile.RunFilterPluginsWithNominatedPods(ctx, state, pod, s.nodes[position])
		if err := failure(status); err != nil {
			return false, err
		}
		if status.IsSuccess() {
			bound := *pod
			bound.Spec.NodeName, s.next = s.nodes[position].Node().Name, position
			if err := s.cache.AddPod(logr.Discard(), &bound); err != nil {
				return false, err
			}
			return true, s.refresh()
		}
	}
	return false, nil
}
