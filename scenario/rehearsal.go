package scenario

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// A scenario is run in at least minRuns of the scheduler's ways, and in up to maxRuns while that costs little.
const minRuns, maxRuns = 2, 48

// runsWithin returns how many runs of some size take about so much work. Both are in pods placed.
func runsWithin(work, size int) int { return min(maxRuns, max(minRuns, work/max(1, size))) }

// rehearsal is what several runs of one scenario have shown.
type rehearsal struct {
	world    *sim.World
	prepared *sim.Prepared
	runs     int
	short    map[workload.Key]*shortfall
	blocks   map[blockKey]*block
	// failures counts the runs in which something is known to have broken.
	failures int
	// leastShort and mostShort are the pods that were lacking in the best run and in the worst.
	leastShort, mostShort int
	// diagnoses may be shared with other rehearsals in the same world.
	diagnoses diagnoses
}

// shortfall is the worst that a workload has had.
type shortfall struct {
	sim.Shortfall
	// seed is that of the run. seen counts the runs in which it has lacked any pod.
	seed uint64
	seen int
	// lasting is the most that it lacked when all nodes were back.
	lasting int
	// doubt is set if the pods may be placed after all, and says what was not checked.
	doubt string
}

type blockKey struct {
	workload.Key
	node     string
	obstacle sim.Obstacle
}

// block is the pods of a workload that one obstacle keeps on a node.
type block struct {
	sim.Block
	count, seen int
}

// rehearse runs a scenario as the scheduler might. It hands each run to inspect, if that is not nil.
// If anything breaks, it also makes a run with all luck, which only shows whether that can be avoided.
func rehearse(ctx context.Context, w *sim.World, prepared *sim.Prepared, runs int, known diagnoses, inspect func(*sim.Result)) (*rehearsal, error) {
	r := &rehearsal{world: w, prepared: prepared, short: map[workload.Key]*shortfall{}, blocks: map[blockKey]*block{}, leastShort: math.MaxInt, diagnoses: known}
	for seed := uint64(1); r.runs < runs; seed++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		result := prepared.Run(sim.RunOptions{Seed: seed})
		r.record(result, seed)
		if inspect != nil {
			inspect(result)
		}
	}
	if r.hasFindings() {
		r.record(prepared.Run(sim.RunOptions{IgnoresRivals: true}), 0)
	}
	return r, nil
}

func (r *rehearsal) hasFindings() bool { return len(r.short)+len(r.blocks) > 0 }

// record takes in a run. One with the seed 0 adds no finding.
func (r *rehearsal) record(result *sim.Result, seed uint64) {
	r.runs++
	total, hasFailed := 0, false
	for key, now := range result.Shortfalls {
		total += now.Count
		doubt := r.diagnoses.of(r, result, key, now).doubt
		hasFailed = hasFailed || doubt == ""
		if r.short[key] == nil && seed != 0 {
			r.short[key] = &shortfall{}
		}
		worst := r.short[key]
		if worst == nil {
			continue
		}
		worst.seen++
		if seed != 0 {
			worst.absorb(now, seed, doubt)
			worst.lasting = max(worst.lasting, result.Lacks(key))
		}
	}
	hasFailed = r.recordBlocks(result, seed) || hasFailed
	if hasFailed {
		r.failures++
	}
	r.leastShort = min(r.leastShort, total)
	if seed != 0 {
		r.mostShort = max(r.mostShort, total)
	}
}

func (s *shortfall) absorb(now *sim.Shortfall, seed uint64, doubt string) {
	nodes := s.Nodes
	if now.Count > s.Count {
		s.Shortfall, s.seed, s.doubt = *now, seed, doubt
	}
	s.Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(nodes, now.Nodes))))
}

func (r *rehearsal) recordBlocks(result *sim.Result, seed uint64) (hasAny bool) {
	inThisRun := map[blockKey]*block{}
	for _, b := range result.Blocks {
		key := blockKey{sim.KeyOf(b.Pod), b.Pod.Node, b.Obstacle}
		if s := r.short[key.Key]; b.Obstacle == sim.AwaitsReplacement && s != nil && s.doubt != "" {
			continue
		}
		if inThisRun[key] == nil {
			inThisRun[key] = &block{Block: b}
		}
		inThisRun[key].count++
	}
	for key, now := range inThisRun {
		if r.blocks[key] == nil && seed != 0 {
			r.blocks[key] = now
		}
		if worst := r.blocks[key]; worst != nil {
			worst.seen++
			worst.count = max(worst.count, now.count)
		}
	}
	return len(inThisRun) > 0
}

func (r *rehearsal) shortKeys() []workload.Key {
	return slices.SortedFunc(maps.Keys(r.short), workload.Key.Compare)
}

func (r *rehearsal) blockKeys() []blockKey {
	return slices.SortedFunc(maps.Keys(r.blocks), func(a, b blockKey) int {
		return cmp.Or(strings.Compare(a.node, b.node), a.Compare(b.Key), int(a.obstacle-b.obstacle))
	})
}

// withdrawn returns the names of the nodes that are out of use while one of those that go one at a time is, or while all are.
func (r *rehearsal) withdrawn(during string) (names []string) {
	for _, node := range slices.Concat(r.prepared.Lost, r.prepared.Drained) {
		if !r.prepared.OneAtATime || node.Name == during || slices.Contains(r.prepared.Lost, node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// diagnosis is a first look at why a pod has no place, which takes a pass over the nodes.
type diagnosis struct {
	// doubt is as in [shortfall]. If it is not set, cause has the blockers of the closest node.
	doubt string
	cause explain.RootCause
}

// diagnoses has one for each workload whose pod has had no place.
type diagnoses map[workload.Key]diagnosis

func (known diagnoses) of(r *rehearsal, result *sim.Result, key workload.Key, s *sim.Shortfall) diagnosis {
	switch {
	case s.Cause == sim.Unread:
		return diagnosis{doubt: "what would replace its pod is not known"}
	case s.Cause == sim.Refused && errors.Is(s.Refusal, admission.ErrUnknown):
		return diagnosis{doubt: s.Refusal.Error()}
	case s.Cause != sim.NoPlace:
		return diagnosis{}
	}
	if _, isKnown := known[key]; !isKnown {
		known[key] = diagnose(result.Cluster().Check(s.Pod), r.withdrawn(s.Worst))
	}
	return known[key]
}

func diagnose(result *fit.Result, withdrawn []string) diagnosis {
	if result.State() == fit.Unknown {
		return diagnosis{doubt: "not checked: " + strings.Join(result.Unchecked(), "; ")}
	}
	const few = 8
	for _, node := range result.Closest(few) {
		if len(node.Blockers) > 0 && !slices.Contains(withdrawn, node.Name) {
			b := node.Blockers[0]
			return diagnosis{cause: explain.RootCause{Code: explain.Code(b.Code), Text: "no node takes its pod; on " + node.Name + ": " + b.String()}}
		}
	}
	return diagnosis{cause: explain.RootCause{Code: explain.NodeUnschedulable, Text: "only nodes that would be out of use take its pod"}}
}
