package plugins

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
)

// Preemption returns the node and the victims that the plugin DefaultPreemption chooses for a pod
// that fits no node, having looked at all of them. The node is "" if there is none. It evicts nothing.
func (s *Scheduler) Preemption(ctx context.Context, pod *v1.Pod) (node string, victims []*v1.Pod, err error) {
	plugin, err := defaultpreemption.New(ctx, &config.DefaultPreemptionArgs{MinCandidateNodesPercentage: 100}, s.profile, feature.Features{})
	if err != nil {
		return "", nil, err
	}
	state := framework.NewCycleState()
	_, status, _ := s.profile.RunPreFilterPlugins(ctx, state, pod)
	if isEligible, _ := plugin.PodEligibleToPreemptOthers(ctx, pod, nil); !isEligible || !status.IsSuccess() {
		return "", nil, failure(status)
	}
	var resolvable []fwk.NodeInfo
	for _, info := range s.nodes {
		if s.profile.RunFilterPluginsWithNominatedPods(ctx, state, pod, info).Code() == fwk.Unschedulable {
			resolvable = append(resolvable, info)
		}
	}
	budgets, err := s.budgets.List(labels.Everything())
	if err != nil || len(resolvable) == 0 {
		return "", nil, err
	}
	// The lister's order is random, and the victims may depend on it if one of them has several budgets.
	slices.SortFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	candidates, _, err := plugin.Evaluator.DryRunPreemption(ctx, state, pod, resolvable, budgets, 0, int32(len(resolvable)))
	if len(candidates) == 0 {
		return "", nil, err
	}
	best := plugin.Evaluator.SelectCandidate(ctx, candidates)
	return best.Name(), best.Victims().Pods, nil
}
