package sim

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// This file proves, without a run, that some pods can be evicted and that each replacement finds a place, in any order.
// A pod that is placed can spoil one node for the others. So it is enough that each fits more nodes than there are pods.

// maxChoices bounds the nodes that are counted for a pod. It is more than a node has pods.
const maxChoices = 256

// Slack proves evictions safe in one world.
type Slack struct {
	world     *World
	evictions *evictionAPI
	// choices has the answers of choicesOf for the prototypes that many pods share.
	choices map[*v1.Pod]int
}

// NewSlack returns one that knows nothing yet.
func (w *World) NewSlack() *Slack {
	return &Slack{world: w, evictions: &evictionAPI{budgets: w.budgets}, choices: map[*v1.Pod]int{}}
}

// ProvesDrain reports whether a node is sure to be drained with no workload left short. If not, only a run can tell.
func (s *Slack) ProvesDrain(node *v1.Node) bool {
	pods := slices.DeleteFunc(s.world.cluster.PodsOn(node.Name), func(o fit.Occupant) bool { return !isMovable(o) })
	isHeld := func(o fit.Occupant) bool { return o.Unready || s.evictions.refusal(o) != nil }
	return !IsUnreachable(node) && !slices.ContainsFunc(pods, isHeld) && s.ProvesReplacement(pods...)
}

// ProvesReplacement reports whether some pods of one node are sure to be replaced, whether or not that node takes any.
func (s *Slack) ProvesReplacement(pods ...fit.Occupant) bool {
	server := s.world.server()
	ledger := server.NewLedger(s.world.chargesIn)
	for _, o := range pods {
		next := s.world.successors().of(o)
		if next.prototype == nil || next.old == nil || next.refusal != nil || s.world.awaitedBy(o, s.world.cluster) != "" {
			return false
		}
		if o.OwnerKind == workload.Job && s.world.evictionsSurvivedBy(KeyOf(o)) < len(pods) {
			return false
		}
		if server.HasQuota(o.Namespace) && !fitsInItsPlace(ledger, o, next) {
			return false
		}
		if s.choicesOf(o, next, len(pods)+1) <= len(pods) { // One of the choices may be the node itself.
			return false
		}
	}
	return true
}

// fitsInItsPlace reports whether the quotas take a replacement once its pod has gone. One that differs from its pod
// then stays in the ledger beside that, so that no later call counts on room which it may have taken.
func fitsInItsPlace(ledger *admission.Ledger, o fit.Occupant, next *successor) bool {
	old, replacement := next.chargeOfOld(o), admission.PodCharge(next.prototype)
	ledger.Release(old)
	err := ledger.Check(replacement)
	ledger.Take(old)
	if !replacement.IsLike(old) {
		ledger.Take(replacement)
	}
	return err == nil
}

// choicesOf counts the nodes that the replacement of o is sure of, until it has enough.
func (s *Slack) choicesOf(o fit.Occupant, next *successor, enough int) int {
	if !next.isShareable(o) {
		if isTiedToOthers(next.prototype) {
			return 0
		}
		scratch := s.world.cluster.Clone()
		return s.countChoices(scratch, s.world.podMaker(s.world.server(), scratch).replacementOf(o, next), enough)
	}
	if _, isKnown := s.choices[next.prototype]; !isKnown {
		s.choices[next.prototype] = 0
		if !isTiedToOthers(next.prototype) {
			s.choices[next.prototype] = s.countChoices(s.world.cluster, next.prototype, maxChoices)
		}
	}
	return s.choices[next.prototype]
}

// isTiedToOthers reports whether one other pod could cost a pod more than one node, or the pod could do that to another.
func isTiedToOthers(pod *v1.Pod) bool {
	spec := &pod.Spec
	isWide := func(t v1.PodAffinityTerm) bool { return t.TopologyKey != v1.LabelHostname }
	hasNewClaims := len(spec.ResourceClaims) > 0 || slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral != nil })
	return hasNewClaims || len(needs.AffinityTerms(spec)) > 0 || len(needs.HardSpreads(spec)) > 1 || slices.ContainsFunc(needs.AntiAffinityTerms(spec), isWide)
}

// countChoices is for a pod with one hard spread at most. That always allows the
// emptiest domain, whichever it is, so the count is that of the domain with the fewest choices.
func (s *Slack) countChoices(cluster *fit.Cluster, pod *v1.Pod, enough int) int {
	key, asks, free := "", needs.Of(pod), *pod
	free.Spec.TopologySpreadConstraints = nil
	for _, i := range needs.HardSpreads(&pod.Spec) {
		spread := pod.Spec.TopologySpreadConstraints[i]
		if spread.MinDomains != nil || spread.NodeAffinityPolicy != nil || spread.TopologyKey == v1.LabelHostname {
			return 0
		}
		key = spread.TopologyKey
	}
	result, choices := cluster.Check(&free), map[string]int{}
	for node := range s.world.room().EmptiestFirst() {
		domain, isLabelled := node.Labels[key]
		if key != "" && (!isLabelled || choices[domain] >= enough || !asks.Selects(node)) {
			continue
		}
		count := choices[domain]
		if answer, _ := result.Node(node.Name); answer.State == fit.Fits {
			count++
		}
		choices[domain] = count
		if key == "" && count >= enough {
			break
		}
	}
	if len(choices) == 0 {
		return 0
	}
	return slices.Min(slices.Collect(maps.Values(choices)))
}
