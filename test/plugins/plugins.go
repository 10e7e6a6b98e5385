// Package plugins runs kube-scheduler's own PreFilter and Filter plugins in this
// process, with the default profile, on objects that are given to it.
package plugins

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Scheduler is a scheduler that is never run, and so places nothing by itself.
type Scheduler struct {
	profile framework.Framework
	nodes   []fwk.NodeInfo
	budgets policylisters.PodDisruptionBudgetLister

	cache    cache.Cache
	snapshot *cache.Snapshot
	// next is where [Scheduler.Place] goes on searching.
	next int
}

// New returns a Scheduler that knows objects. It works until ctx ends.
func New(ctx context.Context, objects []runtime.Object) (*Scheduler, error) {
	logger := logr.Discard()
	ctx = klog.NewContext(ctx, logger)
	// Nodes and bound pods go straight into the cache, as the informers would put them.
	var nodes []*v1.Node
	var bound []*v1.Pod
	var others []runtime.Object
	for _, object := range objects {
		pod, isPod := object.(*v1.Pod)
		switch node, isNode := object.(*v1.Node); {
		case isNode:
			nodes = append(nodes, node)
		case !isPod || pod.Spec.NodeName == "":
			others = append(others, object)
		case pod.Status.Phase != v1.PodSucceeded && pod.Status.Phase != v1.PodFailed: // Its watch leaves these out.
			bound = append(bound, pod)
		}
	}

	client := fake.NewSimpleClientset(others...)
	factory, snapshot := informers.NewSharedInformerFactory(client, 0), cache.NewEmptySnapshot()
	s, err := scheduler.New(ctx, client, factory, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithNodeInfoSnapshot(snapshot))
	if err != nil {
		return nil, err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	if err := s.WaitForHandlersSync(ctx); err != nil {
		return nil, err
	}
	for _, node := range nodes {
		s.Cache.AddNode(logger, node)
	}
	for _, pod := range bound {
		if err := s.Cache.AddPod(logger, pod); err != nil {
			return nil, err
		}
	}
	made := &Scheduler{profile: s.Profiles[v1.DefaultSchedulerName], cache: s.Cache, snapshot: snapshot, budgets: factory.Policy().V1().PodDisruptionBudgets().Lister()}
	return made, made.refresh()
}

func (s *Scheduler) refresh() (err error) {
	if err := s.cache.UpdateSnapshot(logr.Discard(), s.snapshot); err != nil {
		return err
	}
	s.nodes, err = s.snapshot.NodeInfos().List()
	return err
}

// Feasible returns how many nodes pass the filters, and does no more than the
// scheduler does to find that out for every node.
func (s *Scheduler) Feasible(ctx context.Context, pod *v1.Pod) (count int, err error) {
	state := framework.NewCycleState()
	candidates, status, _ := s.profile.RunPreFilterPlugins(ctx, state, pod)
	if !status.IsSuccess() {
		return 0, failure(status)
	}
	for _, node := range s.nodes {
		if !candidates.AllNodes() && !candidates.NodeNames.Has(node.Node().Name) {
			continue
		}
		status := s.profile.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
		if err := failure(status); err != nil {
			return 0, err
		}
		if status.IsSuccess() {
			count++
		}
	}
	return count, nil
}

// Refusal is one plugin's reasons against a node.
type Refusal struct {
	Plugin  string
	Reasons []string
}

// Refusals returns every plugin's refusal of pod, by node, and not only the first.
// If a PreFilter plugin refuses the pod as a whole, that is all that is known.
func (s *Scheduler) Refusals(ctx context.Context, pod *v1.Pod) (byNode map[string][]Refusal, whole *Refusal, err error) {
	state := framework.NewCycleState()
	if _, status, _ := s.profile.RunPreFilterPlugins(ctx, state, pod); !status.IsSuccess() {
		return nil, &Refusal{status.Plugin(), status.Reasons()}, failure(status)
	}
	byNode = map[string][]Refusal{}
	skipped := state.GetSkipFilterPlugins()
	for _, node := range s.nodes {
		name, skip := node.Node().Name, sets.New[string]().Union(skipped)
		byNode[name] = nil
		for {
			state.SetSkipFilterPlugins(skip)
			status := s.profile.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
			if err := failure(status); err != nil {
				return nil, nil, err
			}
			if status.IsSuccess() {
				break
			}
			byNode[name] = append(byNode[name], Refusal{status.Plugin(), status.Reasons()})
			skip.Insert(status.Plugin())
		}
	}
	return byNode, nil, nil
}

// failure returns an error for a status that is neither a yes nor a no.
func failure(status *fwk.Status) error {
	if status.IsSuccess() || status.IsRejected() {
		return nil
	}
	return fmt.Errorf("plugin %s: %w", status.Plugin(), status.AsError())
}
