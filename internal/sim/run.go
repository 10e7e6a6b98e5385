package sim

import (
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// maxTrickle bounds the pods whose replacements may come one by one, and not together.
const maxTrickle = 200

// RunOptions say how a scenario is run.
type RunOptions struct {
	// Seed picks one of the ways in which things may go. With 0, pods are packed tightly.
	Seed uint64
	// Arrivals has the kind of each new node that is there from the start.
	Arrivals []fit.NodeKind
	// Kinds may be added, as far as Limits allow. They are for the rivals too if GrowsForRivals is set.
	Kinds          []fit.NodeKind
	Limits         pack.Limits
	GrowsForRivals bool
	// IsForced is as if someone removed each obstacle to an eviction or to a replacement, but for admission.
	IsForced bool
	// IgnoresRivals is as if they came last.
	IgnoresRivals bool
	// Until, if set, ends the run while this node is drained.
	Until string
	// EndsForced has the run go on from its end as if IsForced were set, so that all pods which need a place ask for one.
	EndsForced bool
}

// run is one way in which a scenario goes. It stands in for kubectl and the node controller, and tells its session of the pods that go.
type run struct {
	*Prepared
	RunOptions
	result  *Result
	session *pack.Session
	random  *rand.Rand
	// evictions is nil if no node is drained.
	evictions *evictionAPI
	// creator makes the replacements.
	creator *creator
	// gained has by how many each workload's running pods have changed. made counts the placements.
	gained   map[workload.Key]int
	made     int
	siblings *siblings
}

// Run plays the scenario once.
func (p *Prepared) Run(options RunOptions) *Result {
	r := &run{Prepared: p, RunOptions: options, random: rand.New(rand.NewPCG(options.Seed, 1)), gained: map[workload.Key]int{}}
	r.result, r.siblings = newResult(r), newSiblings(p.world)
	if len(p.Drained) > 0 {
		r.evictions = &evictionAPI{budgets: p.budgets, scales: p.forecast.scales(), changes: map[*disruptionBudget]*census{}}
	}
	r.begin()
	r.settle()

	r.each(r.podsOn(p.Lost), r.lose)
	for _, name := range p.Killed {
		if o, runs := r.session.Cluster().Pod(name); runs {
			r.evict(o)
		}
	}
	r.settle()
	if !p.OneAtATime {
		r.drain(p.Drained)
		r.result.takeStock(slices.Concat(p.Lost, p.Drained))
		r.end(p.Drained)
		return r.result
	}
	r.result.takeStock(p.Lost)
	if options.EndsForced && options.Until == "" {
		r.end(nil)
		return r.result
	}
	for _, node := range p.Drained {
		r.session.Close(cordoned(node))
		r.drain([]*v1.Node{node})
		r.result.takeStock([]*v1.Node{node})
		if node.Name == options.Until {
			r.end([]*v1.Node{node})
			break
		}
		if !IsUnreachable(node) {
			r.session.Open(node)
		}
		r.settle()
		r.result.noteRecovery()
	}
	return r.result
}

// end carries out [RunOptions.EndsForced], if that is set, for the nodes that are being drained.
func (r *run) end(drained []*v1.Node) {
	if !r.EndsForced {
		return
	}
	r.IsForced = true
	abandoned := r.creator.abandoned
	r.creator.abandoned = nil
	for _, v := range abandoned {
		if v.cause == NeverEnds {
			r.evict(v.old)
		}
	}
	r.drain(drained)
}

func (r *run) begin() {
	request := pack.Request{
		Cluster: r.forecast.Cluster, Changed: r.forecast.changedNodes, Pods: slices.Concat(r.Rivals, r.forecast.Pods), Rollouts: r.forecast.Rollouts,
		Arrivals: r.Arrivals, Kinds: r.Kinds, Limits: r.Limits, Seed: r.Seed, Observer: r, Siblings: r.siblings.byNode, ScoresWidely: r.Seed%2 == 0,
		Replace: func(victim fit.Occupant, _ *fit.Cluster) *v1.Pod { return r.creator.replaceVictim(victim) },
	}
	if r.IgnoresRivals {
		request.Pods = r.forecast.Pods
	}
	if !r.GrowsForRivals {
		request.GrowsFor = func(pod *v1.Pod) bool { return !r.isRival.Has(pod) }
	}
	for _, node := range r.Lost {
		request.Closed = append(request.Closed, unreachable(node))
	}
	if !r.OneAtATime {
		for _, node := range r.Drained {
			request.Closed = append(request.Closed, cordoned(node))
		}
	}
	r.session = r.world.room().Begin(request)
	r.creator = newCreator(r)
}

// Came is for [pack.Observer].
func (r *run) Came(o fit.Occupant) {
	r.made++
	r.count(o, 1)
}

// Went is for [pack.Observer].
func (r *run) Went(o fit.Occupant) { r.count(o, -1) }

func (r *run) count(o fit.Occupant, sign int) {
	if !o.Terminating && !o.Nominated {
		r.gained[KeyOf(o)] += sign
		r.siblings.add(o, sign)
	}
	if r.evictions != nil {
		r.evictions.note(o, sign)
	}
}

// settle lets the controllers, the scheduler and the autoscaler act until none has more to do.
func (r *run) settle() {
	for isBusy := true; isBusy; {
		before := r.made
		r.creator.createDue()
		r.session.Settle()
		for _, node := range r.session.Grow() {
			r.result.Added = append(r.result.Added, node.Kind)
		}
		isBusy = r.made > before && len(r.creator.due) > 0
	}
}

// podsOn returns, in any order, the pods that have to leave some nodes.
func (r *run) podsOn(nodes []*v1.Node) (pods []fit.Occupant) {
	for _, node := range nodes {
		pods = append(pods, slices.DeleteFunc(r.session.Cluster().PodsOn(node.Name), func(o fit.Occupant) bool { return !isMovable(o) })...)
	}
	if r.Seed != 0 {
		r.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	}
	return pods
}

func isMovable(o fit.Occupant) bool { return !o.IsPerNode() && !o.Nominated && !o.Terminating }

// each calls displace for those of some pods that are still there. In some runs, each replacement
// gets its turn before the next pod goes, so that priorities do not decide who comes first.
func (r *run) each(pods []fit.Occupant, displace func(fit.Occupant)) {
	trickles := r.Seed%4 > 1 && len(pods) <= maxTrickle && len(r.Kinds) == 0
	for _, o := range pods {
		if now, runs := r.session.Cluster().Pod(o.NamespacedName); runs && now.Node == o.Node {
			displace(o)
		}
		if trickles {
			r.settle()
		}
	}
}

func (r *run) evict(o fit.Occupant) {
	r.session.Evict(o.NamespacedName)
	r.creator.replace(o, r.successors.of(o))
}

// lose is for a pod whose node has failed. It is deleted if its tolerations run out, but no kubelet confirms its end.
func (r *run) lose(o fit.Occupant) {
	next := r.successors.of(o)
	switch cause := whyNotReplacedOnLostNode(o, next); {
	case cause == 0:
		r.session.Terminate(o)
		o.Terminating = true
		r.creator.replace(o, next)
	case r.IsForced:
		r.evict(o)
	default:
		r.session.Terminate(o)
		r.creator.abandon(o, next, cause)
	}
}

// drain evicts the pods of some nodes that are closed, each as soon as its budget allows.
func (r *run) drain(nodes []*v1.Node) {
	for _, node := range nodes {
		if IsUnreachable(node) {
			for _, o := range r.session.Cluster().PodsOn(node.Name) {
				if !o.IsPerNode() && !o.Nominated {
					r.result.Blocks = append(r.result.Blocks, Block{Pod: o, Obstacle: NoKubelet})
				}
			}
			r.each(r.podsOn([]*v1.Node{node}), r.lose)
		}
	}
	var refused []Block
	for pods, hasEvicted := r.podsOn(nodes), true; hasEvicted; {
		refused, hasEvicted = nil, false
		r.each(pods, func(o fit.Occupant) {
			if block := r.evictions.refusal(o); block != nil && !r.IsForced {
				refused = append(refused, *block)
				return
			}
			if o.OwnerKind == "" {
				r.result.Blocks = append(r.result.Blocks, Block{Pod: o, Obstacle: Unmanaged})
			}
			r.evict(o)
			hasEvicted = true
		})
		r.settle()
		pods = pods[:0]
		for _, block := range refused {
			pods = append(pods, block.Pod)
		}
	}
	r.result.Blocks = append(r.result.Blocks, refused...)
}
