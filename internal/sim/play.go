package sim

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

const (
	// maxRehearsals is how many of the scheduler's ways are tried, where its choices may matter.
	maxRehearsals = 12
	// maxGrowths bounds how often further nodes are added because some way has left the goal short.
	maxGrowths = 12
	// So many nodes, or running pods, take as long to pass over as one pod takes to place, which is the unit of a [Budget].
	nodesPerUnit, runningPerUnit = 200, 20
)

// Budget is the work that may yet be done, in pods placed.
type Budget int

// Goal is what [World.Play] is asked about.
type Goal struct {
	// Workloads are to have all of their pods running, at the latest revision.
	Workloads []workload.Key
	// Kinds may be added for them, in any number.
	Kinds []fit.NodeKind
	// Refused has the workloads whose pods a quota refuses. They may be the first to use one that is raised.
	Refused []workload.Key
	// Contested has nodes whose room other pods may take, besides those that the change frees or adds.
	Contested []*v1.Node
}

// player plays one change.
type player struct {
	*World
	Goal
	forecast *forecaster
	budget   *Budget
	// arrivals has the position in Kinds of each node that has been found to be needed.
	arrivals []int
}

// Play makes a change, raises the quotas and adds the nodes that the goal needs, and says how that ends.
// It takes its work from budget. One packing is always made, and rehearsals only while the budget lasts.
func (w *World) Play(change Change, goal Goal, budget *Budget) (Outcome, error) {
	for _, name := range change.Evicted {
		if o, _ := w.cluster.Pod(name); w.Stored(KeyOf(o)) == nil { // What would replace it is not known.
			return Outcome{Doubted: []workload.Key{KeyOf(o)}}, nil
		}
	}
	roles := map[workload.Key]quotaRole{}
	for _, key := range goal.Workloads {
		roles[key] = raisesQuota
	}
	alone, err := w.forecast(change, goal.Workloads, roles)
	if err != nil {
		return Outcome{}, err
	}
	p := &player{World: w, Goal: goal, forecast: alone, budget: budget}
	for _, s := range alone.subjects {
		*budget -= Budget(s.ranBefore / runningPerUnit)
	}
	outcome := p.packFirst()

	rivals, pods := p.rivalsFor(outcome)
	if len(alone.raises) > 0 {
		for _, key := range goal.Refused {
			if roles[key] == 0 && key.Namespace == alone.raises[0].Quota.Namespace && w.Stored(key) != nil {
				roles[key] = goesFirst
				rivals = append(rivals, key)
			}
		}
	}
	if pods > maxRivals {
		outcome.Rivals, outcome.IsCrowded = pods, true
		return outcome, nil
	}
	ownNodes, unrivalled := len(p.arrivals), outcome
	if len(rivals) > 0 {
		if p.forecast, err = w.forecast(change, slices.Concat(rivals, goal.Workloads), roles); err != nil {
			return Outcome{}, err
		}
		p.addForRivals()
		outcome = p.packFirst()
	}
	if len(p.arrivals) > ownNodes && outcome.Placed == 0 && unrivalled.IsWhole() { // The nodes for the rivals only make it worse.
		unrivalled.Rivals, unrivalled.IsCrowded = pods, true
		return unrivalled, nil
	}
	outcome = p.rehearse(outcome)
	if len(p.arrivals) > ownNodes {
		outcome.Rivals = pods
	}
	return outcome, nil
}

// rehearse plays the forecast in several of the scheduler's ways: first as the new nodes come one by one and
// rivals go first, and then with all there from the start. It starts over after any that needs more of them,
// and ends at the first that fails.
func (p *player) rehearse(outcome Outcome) Outcome {
	cost := p.forecast.podsToPlace() * (1 + 10*p.room().Nodes()/nodesPerUnit)
	if !p.dependsOnChoices() && len(outcome.Victims) == 0 {
		return outcome
	}
	growths := 0
	for seed := uint64(1); seed <= maxRehearsals && outcome.IsWhole() && len(outcome.Harmed) == 0 && int(*p.budget) >= cost; seed++ {
		*p.budget -= Budget(cost)
		before := len(p.arrivals)
		outcome = p.pack(seed)
		if len(p.arrivals) == before {
			continue
		}
		if growths++; growths == maxGrowths {
			outcome.Doubted = append(outcome.Doubted, p.Workloads...)
			break
		}
		seed = 0
	}
	return outcome
}

// dependsOnChoices is false if the same number of pods get a place wherever each one goes.
func (p *player) dependsOnChoices() bool {
	pods := slices.Clone(p.forecast.Pods)
	for _, r := range p.forecast.Rollouts {
		if len(r.Old) > 0 {
			return true
		}
		pods = append(pods, r.New...)
	}
	return len(pods) > 1 && slices.ContainsFunc(pods, func(pod *v1.Pod) bool {
		rules := len(needs.HardSpreads(&pod.Spec)) + len(needs.AffinityTerms(&pod.Spec)) + len(podclaims.Refs(pod)) + len(pod.Spec.ResourceClaims)
		return rules > 0 || workload.Of(pod) != workload.Of(pods[0])
	})
}

// packFirst packs tightly. Where that preempts, it first adds the nodes that spare the victims, since a fix adds its nodes before all else.
func (p *player) packFirst() Outcome {
	before := len(p.arrivals)
	outcome := p.pack(0)
	if len(outcome.Victims) == 0 || len(p.Kinds) == 0 {
		return outcome
	}
	p.arrivals = p.arrivals[:before]
	p.packWith(pack.Request{Kinds: p.Kinds, GrowsFor: p.isOfGoal})
	return p.pack(0)
}

// pack places the forecast's pods once, with new nodes for the goal.
func (p *player) pack(seed uint64) Outcome {
	return p.outcomeOf(p.packWith(pack.Request{Kinds: p.Kinds, GrowsFor: p.isOfGoal, Replace: p.Replacement, Seed: seed, OneByOne: seed == 1}))
}

// addForRivals adds more of the kinds that the goal needs, until no other pod is left to take their room.
func (p *player) addForRivals() {
	var kinds []fit.NodeKind
	for _, position := range slices.Compact(slices.Sorted(slices.Values(p.arrivals))) {
		kinds = append(kinds, p.Kinds[position])
	}
	if len(kinds) > 0 {
		p.packWith(pack.Request{Kinds: kinds})
	}
}

// packWith completes a request with the forecast, and remembers the nodes that its packing adds.
func (p *player) packWith(request pack.Request) *pack.Packing {
	*p.budget -= Budget(p.forecast.podsToPlace() + p.room().Nodes()/nodesPerUnit)
	request.Cluster, request.Changed = p.forecast.Cluster, p.forecast.changedNodes
	request.Pods, request.Rollouts = p.forecast.Pods, p.forecast.Rollouts
	for _, position := range p.arrivals {
		request.Arrivals = append(request.Arrivals, p.Kinds[position])
	}
	packing := p.room().Pack(request)
	for _, node := range packing.Added {
		like := request.Kinds[node.Kind].Nodes[0]
		p.arrivals = append(p.arrivals, slices.IndexFunc(p.Kinds, func(kind fit.NodeKind) bool { return kind.Nodes[0] == like }))
	}
	return packing
}

func (p *player) isOfGoal(pod *v1.Pod) bool { return slices.Contains(p.Workloads, workload.Of(pod)) }
