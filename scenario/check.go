package scenario

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// Check is one of the standing questions. A workload accepts the risk of some with an annotation
// such as "unschedwatch.io/skip-checks: Drain,ZoneLoss", on itself or on its pods. Later releases may add checks.
type Check string

// The checks. Each asks whether a workload would be left short.
const (
	// Restart is the death of any one of its pods.
	Restart Check = "Restart"
	// Rollout is the replacement of all of its pods.
	Rollout Check = "Rollout"
	// Autoscale is its HorizontalPodAutoscaler going to its maximum.
	Autoscale Check = "Autoscale"
	// Drain is that of any one node. It also asks whether the workload would block that.
	Drain Check = "Drain"
	// ZoneLoss is the failure of any one zone.
	ZoneLoss Check = "ZoneLoss"
)

// Checks returns all of them, from the likeliest to happen.
func Checks() []Check { return []Check{Restart, Rollout, Autoscale, Drain, ZoneLoss} }

// CheckOptions configure [Simulator.Check]. The zero value asks all checks of all workloads.
type CheckOptions struct {
	// Only, if set, picks some checks.
	Only []Check
	// Namespace, Selector and SchedulerName, if set, pick the workloads by their pods.
	Namespace     string
	Selector      labels.Selector
	SchedulerName string
	// Apply is like [Scenario.Apply]. If it is set, the workloads that it has, scales or
	// protects are checked in place of the others. Their first rollout is the check [Rollout].
	Apply []runtime.Object
}

// Report is the answer of [Simulator.Check].
type Report struct {
	// Items has one for each check and workload that fails, the worst first.
	Items []Item
	// Room has the workloads that have replicas, those with the least room first.
	Room []Room
	// Workloads is how many were checked.
	Workloads int
	// Skipped says of each check that means nothing in this cluster why.
	Skipped map[Check]string
	// Unknown and Assumed are as in [Outcome]. Unless Unknown is empty, a workload without an item may fail too.
	Unknown, Assumed []string
}

// Item is a check that a workload fails. Its shortage is that of the worst case, and has a Count of 0 if it only blocks a drain.
type Item struct {
	Check Check
	// Where has the nodes or the zones for which it fails.
	Where []string
	Shortage
}

// Room is how many more replicas of a workload would run with no new node, and within its quotas.
type Room struct {
	Workload
	// Preempting is how many of More would take the place of pods with a lower priority.
	Replicas, More, Preempting int
	// IsLowerBound is set if there may be room for even more.
	IsLowerBound bool
}

// checker is one call of [Simulator.Check].
type checker struct {
	*Simulator
	ctx      context.Context
	world    *sim.World
	subjects map[workload.Key]*subject
	gaps     *gaps
	slack    *sim.Slack
	report   *Report
	// runs is how often a scenario is run at most.
	runs      int
	diagnoses diagnoses
	failures  map[question]*failure
}

type question struct {
	check Check
	workload.Key
}

// failure is the worst that has been found for a question.
type failure struct {
	question
	where []string
	// rehearsal has the worst case. block is set if the workload blocks a drain in that.
	rehearsal *rehearsal
	block     *blockKey
	// rank has only the fields that [worstFirst] compares. The cause and the fixes are worked out once the worst case is known.
	rank Shortage
}

// checkWork is the work for all runs of one check, in pods placed. Each of its scenarios may have minCheckRuns even so.
const checkWork, minCheckRuns = 100_000, 2

// Check plays the standing scenarios, each by itself. It fails if ctx ends, and with [ErrInvalid] or [ErrUnread].
func (s *Simulator) Check(ctx context.Context, options CheckOptions) (*Report, error) {
	if i := slices.IndexFunc(options.Only, func(check Check) bool { return !slices.Contains(Checks(), check) }); i >= 0 {
		return nil, fmt.Errorf("%w: there is no check called %q", ErrInvalid, options.Only[i])
	}
	if !s.world().Cluster().IsComplete(fit.Nodes) {
		return nil, fmt.Errorf("the nodes were %w", ErrUnread)
	}
	c := &checker{Simulator: s, ctx: ctx, world: s.world(), gaps: s.newGaps(), report: &Report{Skipped: map[Check]string{}}}
	c.diagnoses, c.failures = diagnoses{}, map[question]*failure{}
	change := s.changeThatApplies(options.Apply)
	applied, err := c.apply(change)
	if err != nil {
		return nil, err
	}
	c.slack = c.world.NewSlack()
	c.selectWorkloads(options, change.Applied)
	if applied != nil {
		c.record(Rollout, "", applied, c.subjects)
	}
	c.measureRoom()

	run := map[Check]func(){Restart: c.checkRestarts, Rollout: c.checkRollouts, Autoscale: c.checkAutoscalers, Drain: c.checkDrains, ZoneLoss: c.checkZones}
	for _, check := range Checks() {
		if len(c.subjects) > 0 && (len(options.Only) == 0 || slices.Contains(options.Only, check)) {
			run[check]()
		}
	}
	c.report.Items = c.describeFailures()
	c.report.Unknown = c.gaps.phrases()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return c.report, nil
}

// apply moves on to the world in which some manifests have been applied. It returns nil if there are none.
func (c *checker) apply(change sim.Change) (*rehearsal, error) {
	if len(change.Applied) == 0 {
		return nil, nil
	}
	prepared, err := c.world.Prepare(sim.Scenario{Change: change, Rivals: c.world.AllWaiting()})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	r, err := rehearse(c.ctx, c.world, prepared, runsWithin(playWork, prepared.Size()), diagnoses{}, nil)
	if err != nil {
		return nil, err
	}
	noteChange(r, c.gaps)
	c.report.Assumed = slices.Clone(prepared.Notes)
	c.world = prepared.Run(sim.RunOptions{Seed: 1}).World()
	return r, nil
}

// ask rehearses a scenario, and records which of some workloads fail in it. where is "" if the check has no places.
func (c *checker) ask(check Check, where string, scenario sim.Scenario, runs int, among map[workload.Key]*subject) {
	prepared, err := c.world.Prepare(scenario)
	if err != nil {
		c.gaps.others.Insert(err.Error())
		return
	}
	if r, err := rehearse(c.ctx, c.world, prepared, min(runs, runsWithin(playWork, prepared.Size())), c.diagnoses, nil); err == nil {
		for _, key := range prepared.Doubted() {
			c.gaps.others.Insert(describeDoubt(key))
		}
		c.record(check, where, r, among)
	}
}

func (c *checker) record(check Check, where string, r *rehearsal, among map[workload.Key]*subject) {
	r.prepared = nil // A failure keeps its rehearsal, and there may be hundreds.
	found := map[workload.Key]*failure{}
	for key, s := range r.short {
		found[key] = &failure{rank: Shortage{Count: s.Count, Running: s.Running, AtRisk: s.seen < r.runs}}
		if s.doubt != "" {
			found[key].rank.RootCause.Code = NotChecked
		}
	}
	for _, key := range r.blockKeys() {
		if found[key.Key] == nil {
			found[key.Key] = &failure{rank: Shortage{Running: c.world.RunningPods(key.Key), AtRisk: r.blockedRuns[key.problem] < r.runs}}
		}
		found[key.Key].block = &key
	}
	for key, now := range found {
		// A pod with no controller is lost whatever happens to it, so that is said once.
		if among[key] == nil || among[key].skips.Has(check) || (key.Kind == workload.Pod && check != Drain && check != Rollout) {
			continue
		}
		now.question, now.rehearsal = question{check, key}, r
		worst := c.failures[now.question]
		if worst == nil {
			worst = now
			c.failures[now.question] = worst
		}
		// What is only at risk on some nodes is not listed beside what is sure on others.
		if isSurer := worst.rank.AtRisk && !now.rank.AtRisk; isSurer {
			worst.where = nil
		}
		if where != "" && (worst.rank.AtRisk || !now.rank.AtRisk) {
			worst.where = append(worst.where, where)
		}
		if worstFirst(now.rank, worst.rank) < 0 {
			worst.rehearsal, worst.block, worst.rank = r, now.block, now.rank
		}
	}
}

// describeFailures gives the searches for fixes to the worst. The failures of one scenario share a search.
func (c *checker) describeFailures() []Item {
	failures := slices.SortedFunc(maps.Values(c.failures), func(a, b *failure) int {
		return cmp.Or(worstFirst(a.rank, b.rank), slices.Index(Checks(), a.check)-slices.Index(Checks(), b.check), a.Compare(b.Key))
	})
	shortIn := map[*rehearsal][]workload.Key{}
	for _, f := range failures {
		if f.rehearsal.short[f.Key] != nil {
			shortIn[f.rehearsal] = append(shortIn[f.rehearsal], f.Key)
		}
	}
	advice, shortages := c.newAdviser(c.ctx, maxExplanations(c.world)), map[*rehearsal][]Shortage{}
	items := make([]Item, len(failures))
	for i, f := range failures {
		item, r := &items[i], f.rehearsal
		item.Check, item.Where, item.Shortage = f.check, slices.Compact(slices.Sorted(slices.Values(f.where))), f.rank
		if position := slices.Index(shortIn[r], f.Key); position >= 0 {
			if shortages[r] == nil {
				shortages[r] = advice.shortages(r, shortIn[r])
			}
			item.Shortage = shortages[r][position]
		}
		item.Workload = workloadAt(f.Key)
		if f.block != nil {
			advice.addBlock(item, r, *f.block)
		}
		if f.check == Autoscale {
			c.offerLowerMaximum(advice, item)
		}
	}
	return items
}

// addBlock tells in an item how its workload blocks the drain.
func (a *adviser) addBlock(item *Item, r *rehearsal, key blockKey) {
	blocked := describeBlock(r, key)
	cause := explain.RootCause{Code: blocked.Code, Text: blocked.Reason}
	if item.Count > 0 && blocked.Code != NoController {
		item.RootCause.Also = append(slices.Clip(item.RootCause.Also), cause)
		return
	}
	item.RootCause, item.NewNodeHelps, item.Fixes = cause, explain.No, a.fixesForBlock(r, key)
}
