package sim

import (
	"math"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// Obstacle is why a drain does not get a pod off its node.
type Obstacle int

// The obstacles.
const (
	// AllowsNone is a budget that allows no eviction even while all of its pods are ready.
	AllowsNone Obstacle = iota + 1
	// CannotCount is a budget that goes by the scale of a controller which has none.
	CannotCount
	// AwaitsReplacement is a budget that the scenario has used up, and Unhealthy one that was used up before.
	AwaitsReplacement
	Unhealthy
	SeveralBudgets
	// Unmanaged is a pod with no controller, for which kubectl wants --force.
	Unmanaged
	// NoKubelet is a node that is unreachable, so that no pod on it ends.
	NoKubelet
)

// Block is a pod that a drain does not get off its node.
type Block struct {
	Pod      fit.Occupant
	Obstacle Obstacle
	// Budgets are those that select the pod. The first has Healthy pods, and wants Desired of Expected.
	Budgets                    []*policyv1.PodDisruptionBudget
	Healthy, Desired, Expected int
}

// disruptionBudget is a PodDisruptionBudget, and its pods before any scenario.
type disruptionBudget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	pods     census
}

// census counts the pods of a budget.
type census struct {
	healthy int
	// byOwner has those that are not terminating, whether or not they have a node.
	byOwner map[workload.Key]int
}

// disruptionBudgets has those of one set of objects. It counts the pods of a namespace when it is first asked about that.
type disruptionBudgets struct {
	world   *World
	stored  func() map[string][]*policyv1.PodDisruptionBudget
	counted map[string][]*disruptionBudget
}

func newDisruptionBudgets(w *World, objects *store.Store) *disruptionBudgets {
	stored := func() map[string][]*policyv1.PodDisruptionBudget {
		return store.ByNamespace[*policyv1.PodDisruptionBudget](objects)
	}
	return &disruptionBudgets{world: w, stored: sync.OnceValue(stored), counted: map[string][]*disruptionBudget{}}
}

// of returns the budgets that select a pod. Unlike preemption, eviction takes an empty selector to match all.
func (all *disruptionBudgets) of(o fit.Occupant) []*disruptionBudget {
	if _, isCounted := all.counted[o.Namespace]; !isCounted {
		all.counted[o.Namespace] = all.count(o.Namespace)
	}
	return selecting(all.counted[o.Namespace], o.Labels)
}

func selecting(budgets []*disruptionBudget, podLabels labels.Set) (found []*disruptionBudget) {
	for _, b := range budgets {
		if b.selector.Matches(podLabels) {
			found = append(found, b)
		}
	}
	return found
}

func (all *disruptionBudgets) count(namespace string) (budgets []*disruptionBudget) {
	for _, pdb := range all.stored()[namespace] {
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil { // Eviction passes over one that is invalid.
			budgets = append(budgets, &disruptionBudget{pdb, selector, census{byOwner: map[workload.Key]int{}}})
		}
	}
	if len(budgets) == 0 {
		return nil
	}
	for o := range all.world.cluster.PodsIn(namespace) {
		for _, b := range selecting(budgets, o.Labels) {
			b.pods.add(o, 1)
		}
	}
	for key, pods := range all.world.waiting {
		if key.Namespace == namespace {
			for _, b := range selecting(budgets, pods[0].Labels) {
				b.pods.byOwner[key] += len(pods)
			}
		}
	}
	for _, b := range budgets {
		if b.Status.ExpectedPods > 0 { // The controller may know better.
			b.pods.healthy = min(b.pods.healthy, int(b.Status.CurrentHealthy))
		}
	}
	return budgets
}

func (c *census) add(o fit.Occupant, sign int) {
	if o.Terminating || o.Nominated {
		return
	}
	c.byOwner[KeyOf(o)] += sign
	if !o.Unready {
		c.healthy += sign
	}
}

// withoutHealthCount returns a budget whose status no longer bounds its healthy pods, for a cluster that has changed.
func withoutHealthCount(pdb *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	changed := *pdb
	if !hasFailedToCount(pdb) {
		changed.Status.CurrentHealthy, changed.Status.DisruptionsAllowed = math.MaxInt32, math.MaxInt32
	}
	return &changed
}

// hasFailedToCount reports whether the controller has seen a budget, and allows none though its figures do not call for that.
func hasFailedToCount(pdb *policyv1.PodDisruptionBudget) bool {
	status := pdb.Status
	return status.DisruptionsAllowed == 0 && (status.CurrentHealthy > status.DesiredHealthy || (status.ExpectedPods == 0 && !pdb.CreationTimestamp.IsZero()))
}

// evictionAPI decides about evictions as the API server and the disruption controller do, while pods come and go.
type evictionAPI struct {
	budgets *disruptionBudgets
	// scales has the replicas of the workloads that a change has scaled.
	scales map[workload.Key]int
	// changes has what has come and gone of each budget's pods.
	changes map[*disruptionBudget]*census
}

func (e *evictionAPI) note(o fit.Occupant, sign int) {
	for _, b := range e.budgets.of(o) {
		if e.changes[b] == nil {
			e.changes[b] = &census{byOwner: map[workload.Key]int{}}
		}
		e.changes[b].add(o, sign)
	}
}

// refusal returns nil if the pod may be evicted now.
func (e *evictionAPI) refusal(o fit.Occupant) *Block {
	budgets := e.budgets.of(o)
	if o.Pending || len(budgets) == 0 {
		return nil
	}
	b := budgets[0]
	block := Block{Pod: o, Healthy: b.pods.healthy}
	if change := e.changes[b]; change != nil {
		block.Healthy += change.healthy
	}
	block.Desired, block.Expected = e.demandOf(b)
	alwaysAllows := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	switch {
	case len(budgets) > 1:
		block.Obstacle = SeveralBudgets
	case o.Unready && (alwaysAllows || (block.Desired > 0 && block.Healthy >= block.Desired)):
		return nil
	case block.Expected == 0:
		block.Obstacle = CannotCount
	case block.Healthy > block.Desired:
		return nil
	case block.Desired >= block.Expected:
		block.Obstacle = AllowsNone
	case block.Healthy < b.pods.healthy:
		block.Obstacle = AwaitsReplacement
	default:
		block.Obstacle = Unhealthy
	}
	for _, each := range budgets {
		block.Budgets = append(block.Budgets, each.PodDisruptionBudget)
	}
	return new(block)
}

// demandOf returns how many healthy pods a budget wants, of how many. The second is 0 if the controller cannot tell.
func (e *evictionAPI) demandOf(b *disruptionBudget) (desired, expected int) {
	least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable
	isAbsolute := most == nil && least != nil && least.Type == intstr.Int
	owners := sets.KeySet(b.pods.byOwner)
	if change := e.changes[b]; change != nil {
		owners = owners.Union(sets.KeySet(change.byOwner))
	}
	for owner := range owners {
		scale, hasScale := e.scaleOf(owner)
		switch {
		case isAbsolute && hasScale && !isNarrowerThan(b, owner, e.budgets.world):
			expected += scale
		case isAbsolute:
			expected += max(1, b.pods.byOwner[owner])
		case hasScale:
			expected += scale
		case owner.Kind == workload.Pod:
		case slices.Contains([]string{workload.DaemonSet, workload.Job}, owner.Kind), hasFailedToCount(b.PodDisruptionBudget):
			return 0, 0
		case b.Status.ExpectedPods > 0: // Only the controller has read the scale of this kind.
			return int(b.Status.DesiredHealthy), int(b.Status.ExpectedPods)
		default:
			expected += b.pods.byOwner[owner]
		}
	}
	const roundUp = true
	switch { // An invalid value would not have been stored.
	case most != nil:
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(most, expected, roundUp)
		return max(0, expected-unavailable), expected
	case least != nil:
		desired, _ = intstr.GetScaledValueFromIntOrPercent(least, expected, roundUp)
		return desired, expected
	default:
		return 0, 0
	}
}

// isNarrowerThan reports whether a budget selects only some of a workload's pods, as one for a database's primary does.
func isNarrowerThan(b *disruptionBudget, owner workload.Key, w *World) bool {
	template := &v1.PodTemplateSpec{}
	if stored := w.Stored(owner); stored != nil {
		template = workload.Template(stored)
	}
	return !b.selector.Matches(labels.Set(template.Labels)) && b.pods.byOwner[owner] > 0
}

func (e *evictionAPI) scaleOf(owner workload.Key) (replicas int, hasScale bool) {
	if replicas, isScaled := e.scales[owner]; isScaled {
		return replicas, true
	}
	if field := workload.Replicas(e.budgets.world.Stored(owner)); field != nil {
		return int(ptr.Deref(*field, 1)), true
	}
	return 0, false
}
