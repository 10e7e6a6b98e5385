package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// playWork is the work for the runs of one scenario, in pods placed.
const playWork = 50_000

// Verdict sums up an [Outcome]. Later releases may add verdicts, so go ahead only on [Safe].
type Verdict string

// The verdicts.
const (
	// Safe means that in each way that was tried, every eviction went through and every pod got a place.
	Safe Verdict = "safe"
	// Unsafe means that something broke in each way.
	Unsafe Verdict = "unsafe"
	// AtRisk means that it depends on chance, such as the order in which the scheduler places pods.
	AtRisk Verdict = "atRisk"
	// Unknown means that nothing is known to break, but that something was not read or not checked.
	Unknown Verdict = "unknown"
)

// Outcome is what a scenario would lead to.
type Outcome struct {
	Verdict Verdict
	// Pods is how many the scenario displaces or makes. Short is how many of those, and of the pods
	// that they preempt, would be lacking at best, and AtRisk how many more at worst.
	Pods, Short, AtRisk int
	// Blocked is by node.
	Blocked []Blocked
	// Shortages has the workloads that lack pods in any of the ways, the worst first.
	Shortages []Shortage
	// Lost has what would be gone for good.
	Lost []Loss
	// Preempted is from the way in which the most pods are.
	Preempted []Preemption
	// Add has the nodes to add first, the most numerous first.
	Add []Addition
	// Coming has the nodes that are on their way. Add counts on them, and the verdict does not.
	Coming []Addition
	// Unknown says what was not read or not checked, and Assumed what was taken for granted. Their wording may change.
	Unknown, Assumed []string
}

// Loss is what a workload would not get back.
type Loss struct {
	Workload
	// Count is the pods. If EmptyDirs names their volumes of that kind, only the data there is lost, and otherwise the pod.
	Count     int
	EmptyDirs []string
}

// Preemption is the pods of a workload that are likely to be preempted.
type Preemption struct {
	Workload
	// Unplaced is how many of Count find no new place.
	Count, Unplaced int
	// By is the workload of one of the pods that preempt them.
	By Workload
}

// Play says what a scenario would lead to. It fails if ctx ends, and with [ErrInvalid] or [ErrUnread].
func (s *Simulator) Play(ctx context.Context, scenario Scenario) (*Outcome, error) {
	resolved, err := s.resolve(scenario)
	if err != nil {
		return nil, err
	}
	w := s.world()
	prepared, err := w.Prepare(resolved)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	outcome, gaps := &Outcome{Assumed: slices.Clone(prepared.Notes), Coming: s.coming()}, s.newGaps()
	departures := map[workload.Key]*sim.Departures{}
	r, err := rehearse(ctx, w, prepared, runsFor(w, prepared), diagnoses{}, func(result *sim.Result) {
		for key, d := range result.Departures {
			if departures[key] == nil || d.Count > departures[key].Count {
				departures[key] = d
			}
		}
		if preempted := preemptionsIn(result); countPreempted(preempted) > countPreempted(outcome.Preempted) {
			outcome.Preempted = preempted
		}
	})
	if err != nil {
		return nil, err
	}
	outcome.Pods, outcome.Short, outcome.AtRisk = prepared.NewPods(), r.leastShort, max(0, r.mostShort-r.leastShort)
	outcome.noteDepartures(r, departures, gaps)
	noteChange(r, gaps)

	advice := s.newAdviser(ctx, maxExplanations(w))
	outcome.Blocked = advice.blocked(r)
	outcome.Shortages = advice.shortages(r, r.shortKeys())
	slices.SortStableFunc(outcome.Shortages, worstFirst)
	if r.failures > 0 && !s.options.NoAdvice {
		s.addNodes(ctx, r, outcome)
	}
	for _, key := range r.shortKeys() {
		if doubt := r.short[key].doubt; doubt != "" {
			gaps.others.Insert(fmt.Sprintf("for %s in %s, %s", key, key.Namespace, doubt))
		}
	}
	outcome.Unknown = gaps.phrases()
	outcome.Verdict = verdictOf(r, outcome.Unknown)
	return outcome, ctx.Err()
}

// runsFor returns 1 for the drain of a node that is proved to be safe.
func runsFor(w *sim.World, prepared *sim.Prepared) int {
	isOneDrain := len(prepared.Drained) == 1 && len(prepared.Lost)+len(prepared.Applied)+len(prepared.Scaled)+len(prepared.Restarted) == 0
	if isOneDrain && w.NewSlack().ProvesDrain(prepared.Drained[0]) {
		return 1
	}
	return runsWithin(playWork, prepared.Size())
}

func verdictOf(r *rehearsal, unknown []string) Verdict {
	switch {
	case r.failures == r.runs:
		return Unsafe
	case r.failures > 0 && r.hasKnownFindings():
		return AtRisk
	case len(unknown) > 0:
		return Unknown
	default:
		return Safe
	}
}

func (r *rehearsal) hasKnownFindings() bool {
	return len(r.blocks) > 0 || slices.ContainsFunc(r.shortKeys(), func(key workload.Key) bool { return r.short[key].doubt == "" })
}

// noteDepartures records what follows from the pods that were taken off their nodes.
func (o *Outcome) noteDepartures(r *rehearsal, departures map[workload.Key]*sim.Departures, gaps *gaps) {
	var assumed, returning, down []string
	for _, key := range slices.SortedFunc(maps.Keys(departures), workload.Key.Compare) {
		d := departures[key]
		o.Pods += d.Count
		gaps.needToReplace(r.world, key)
		if d.IsUnread {
			gaps.needSpecs()
		}
		if errors.Is(d.Refusal, admission.ErrUnknown) {
			gaps.others.Insert(fmt.Sprintf("for %s in %s, %s", key, key.Namespace, d.Refusal))
		}
		switch {
		case key.Kind == workload.Pod:
			o.Lost = append(o.Lost, Loss{Workload: workloadAt(key), Count: 1})
		case len(d.EmptyDirs) > 0:
			o.Lost = append(o.Lost, Loss{workloadAt(key), d.Count, d.EmptyDirs})
		}
		if d.IsAssumed && !isUnread(r.world, key) {
			assumed = append(assumed, key.String())
		}
		isService := key.Kind != workload.Pod && key.Kind != workload.Job
		if len(r.scenario.Drained) > 0 && isService && r.short[key] == nil && r.world.RunningPods(key) == 1 {
			down = append(down, key.String())
		}
		ofDrain, ofLoss := d.ToleratesClosure()
		if ofDrain && len(r.scenario.Drained) > 0 {
			returning = append(returning, key.String())
		}
		if ofLoss && len(r.scenario.Lost) > 0 && r.short[key] == nil {
			gaps.others.Insert(fmt.Sprintf("%s in %s tolerates an unreachable node, so its new pods may be sent to one", key, key.Namespace))
		}
	}
	if len(assumed) > 0 {
		o.Assumed = append(o.Assumed, describeAssumed(assumed))
	}
	if len(down) > 0 {
		o.Assumed = append(o.Assumed, "Expect downtime for "+listOf(down)+": a workload with one pod has none running while that pod moves.")
	}
	if len(returning) > 0 {
		o.Assumed = append(o.Assumed, "The pods of "+listOf(returning)+" tolerate a cordon, so the scheduler may send them back to a drained node. They are assumed to go elsewhere.")
	}
}

// noteChange records what is lacking to judge the evictions, and the workloads that a scenario changes.
func noteChange(r *rehearsal, gaps *gaps) {
	for _, node := range r.scenario.Drained {
		for _, o := range r.world.Cluster().PodsOn(node.Name) {
			if !o.IsPerNode() {
				gaps.need(r.world, o.Namespace, catalog.PodDisruptionBudgets)
			}
		}
	}
	for _, key := range r.prepare().Played() {
		gaps.needToReplace(r.world, key)
	}
	for _, key := range r.prepare().Doubted() {
		gaps.others.Insert(describeDoubt(key))
	}
}

func describeAssumed(workloads []string) string {
	return "The pods of " + listOf(workloads) + " are assumed to come back as they are, since their controller is not known."
}

func describeDoubt(key workload.Key) string {
	return fmt.Sprintf("not all is known of the pods that %s in %s would make", key, key.Namespace)
}

func preemptionsIn(result *sim.Result) (all []Preemption) {
	position := map[workload.Key]int{}
	for _, victim := range result.Victims() {
		key := sim.KeyOf(victim.Occupant)
		if _, isListed := position[key]; !isListed {
			position[key] = len(all)
			all = append(all, Preemption{Workload: workloadAt(key), By: workloadAt(workload.Of(victim.By))})
		}
		all[position[key]].Count++
		if !victim.HasPlace {
			all[position[key]].Unplaced++
		}
	}
	slices.SortStableFunc(all, func(a, b Preemption) int { return cmp.Or(b.Unplaced-a.Unplaced, b.Count-a.Count) })
	return all
}

func countPreempted(all []Preemption) (count int) {
	for _, p := range all {
		count += p.Count
	}
	return count
}

// maxListed bounds the names in one sentence.
const maxListed = 5

func listOf(names []string) string { return units.ListFirst(names, maxListed) }
