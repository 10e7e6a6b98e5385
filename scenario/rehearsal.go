package scenario

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// maxRuns is in how many of the scheduler's ways a scenario is run, while that costs little.
const maxRuns = 48

// runsWithin returns how many runs of some size take about so much work. Both are in pods placed.
func runsWithin(work, size int) int { return min(maxRuns, max(1, work/max(1, size))) }

// rehearsal is what several runs of one scenario have shown.
type rehearsal struct {
	world    *sim.World
	scenario sim.Scenario
	// prepared holds every pod that the scenario makes. It may be set to nil to free those, so read it with [rehearsal.prepare].
	prepared *sim.Prepared
	runs     int
	short    map[workload.Key]*shortfall
	blocks   map[blockKey]*block
	// blockedRuns counts the runs in which a problem has come up, on whichever node.
	blockedRuns map[problem]int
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
	// seen counts the runs in which it has lacked any pod, and seed is that of the first.
	seen int
	seed uint64
	// turn is [sim.Shortfall.Worst] in that run.
	turn string
	// lasting is the most that it lacked when all nodes were back.
	lasting int
	// doubt is set if the pods may be placed after all, and says what was not checked.
	doubt string
}

// problem is an obstacle to the eviction of a workload's pods, and blockKey one on a node.
type problem struct {
	workload.Key
	obstacle sim.Obstacle
}

type blockKey struct {
	problem
	node string
}

// block is the pods of a workload that one obstacle keeps on a node.
type block struct {
	sim.Block
	count int
}

// rehearse runs a scenario as the scheduler might. It hands each run to inspect, if that is not nil.
// If anything breaks, it also makes a best-case run, with tight packing and no rivals, which only shows whether that can be avoided.
func rehearse(ctx context.Context, w *sim.World, prepared *sim.Prepared, runs int, known diagnoses, inspect func(*sim.Result)) (*rehearsal, error) {
	r := &rehearsal{world: w, scenario: prepared.Scenario, prepared: prepared, short: map[workload.Key]*shortfall{}, leastShort: math.MaxInt, diagnoses: known}
	r.blocks, r.blockedRuns = map[blockKey]*block{}, map[problem]int{}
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

func (r *rehearsal) prepare() *sim.Prepared {
	if r.prepared == nil {
		r.prepared, _ = r.world.Prepare(r.scenario) // It has succeeded before.
	}
	return r.prepared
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
			r.short[key] = &shortfall{seed: seed}
		}
		worst := r.short[key]
		if worst == nil {
			continue
		}
		worst.seen++
		if seed != 0 {
			worst.absorb(now, doubt)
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

func (s *shortfall) absorb(now *sim.Shortfall, doubt string) {
	nodes := s.Nodes
	if s.Count == 0 {
		s.turn = now.Worst
	}
	if now.Count > s.Count {
		s.Shortfall, s.doubt = *now, doubt
	}
	s.Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(nodes, now.Nodes))))
}

func (r *rehearsal) recordBlocks(result *sim.Result, seed uint64) (hasAny bool) {
	inThisRun := map[blockKey]*block{}
	for _, b := range result.Blocks {
		key := blockKey{problem{sim.KeyOf(b.Pod), b.Obstacle}, b.Pod.Node}
		if s := r.short[key.Key]; b.Obstacle == sim.AwaitsReplacement && s != nil && s.doubt != "" {
			continue
		}
		if inThisRun[key] == nil {
			inThisRun[key] = &block{Block: b}
		}
		inThisRun[key].count++
	}
	problems := sets.New[problem]()
	for key, now := range inThisRun {
		problems.Insert(key.problem)
		if r.blocks[key] == nil && seed != 0 {
			r.blocks[key] = now
		}
		if worst := r.blocks[key]; worst != nil {
			worst.count = max(worst.count, now.count)
		}
	}
	for p := range problems {
		r.blockedRuns[p]++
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
	for _, node := range slices.Concat(r.scenario.Lost, r.scenario.Drained) {
		if !r.scenario.OneAtATime || node.Name == during || slices.Contains(r.scenario.Lost, node) {
			names = append(names, node.Name)
		}
	}
	return names
}
