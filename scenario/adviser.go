package scenario

import (
	"context"
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// A search for fixes costs in proportion to the cluster, so one call gets explainedNodes divided by its nodes, and at least minExplanations.
const explainedNodes, minExplanations = 50_000, 10

func maxExplanations(w *sim.World) int {
	return max(minExplanations, explainedNodes/max(1, len(w.Cluster().Nodes())))
}

// adviser puts the findings of rehearsals into words, and gives each its fixes.
type adviser struct {
	*Simulator
	ctx context.Context
	// searches is how many more times it may search for fixes, and trials how many more fixes it may verify.
	searches, trials int
}

func (s *Simulator) newAdviser(ctx context.Context, searches int) *adviser {
	if s.options.NoAdvice {
		searches = 0
	}
	return &adviser{Simulator: s, ctx: ctx, searches: searches, trials: 2 * searches}
}

func sentence(order string) string { return strings.ToUpper(order[:1]) + order[1:] + "." }

func newFix(action explain.Action, order string) explain.Fix {
	return explain.Fix{Actions: []explain.Action{action}, Text: sentence(order), Add: []explain.NewNodes{}, Manual: []string{}, Commands: [][]string{}}
}

// byHand returns a fix that no command can carry out.
func byHand(action explain.Action, order string) explain.Fix {
	fix := newFix(action, order)
	fix.Manual = []string{fix.Text}
	return fix
}

// edit is a stored object, and a changed copy.
type edit struct{ before, after catalog.Object }

// byPatches returns a fix that changes some objects. It is verified if a workload then comes through the scenario whole.
func (a *adviser) byPatches(r *rehearsal, key workload.Key, action explain.Action, order string, edits ...edit) explain.Fix {
	fix, scenario := newFix(action, order), r.scenario
	for _, e := range edits {
		command, err := kubectl.Patch(e.before, e.after)
		if err != nil {
			return byHand(action, order)
		}
		fix.Commands = append(fix.Commands, a.commandsFor().Direct(command))
		scenario.Applied = append(slices.Clip(scenario.Applied), e.after)
	}
	if a.trials == 0 || a.lacksPods {
		return fix
	}
	a.trials--
	if len(r.scenario.Applied) == 0 { // The changed copies are no more trimmed than the stored objects.
		scenario.TemplatesAreTrimmed = false
	}
	prepared, err := r.world.Prepare(scenario)
	if err != nil {
		return fix
	}
	var running int
	after, err := rehearse(a.ctx, r.world, prepared, min(r.runs, verifyingRuns), diagnoses{}, func(result *sim.Result) { running = result.Running(key) })
	if err == nil && after.isNoWorseThan(r) && !after.troubles(key) {
		fix.Verified, fix.Places, fix.Of = true, running, running
	}
	return fix
}

// verifyingRuns bounds the runs that verify one fix.
const verifyingRuns = 12

// troubles reports whether a workload lacks a pod in any run, or holds up a drain.
func (r *rehearsal) troubles(key workload.Key) bool {
	return r.short[key] != nil || slices.ContainsFunc(r.blockKeys(), func(b blockKey) bool { return b.Key == key })
}

// isNoWorseThan reports whether no workload lacks more pods than before.
func (r *rehearsal) isNoWorseThan(before *rehearsal) bool {
	return !slices.ContainsFunc(r.shortKeys(), func(key workload.Key) bool {
		return before.short[key] == nil || r.short[key].Count > before.short[key].Count
	})
}
