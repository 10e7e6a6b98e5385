package explain

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// result is a fix, with what it was made from.
type result struct {
	Fix
	proposal proposal
	// findings are worth telling if it is the first fix.
	findings []string
}

func (r result) rank() cost {
	if r.Places < r.Of {
		return r.proposal.cost() + costPartial
	}
	return r.proposal.cost()
}

// resultOf puts an attempt into words and commands. Its outcome is zero if it was not simulated.
func (c *completer) resultOf(a attempt) result {
	p, outcome := withAdditions(a.proposal, a.outcome.Add), a.outcome
	p, canCome := c.withinSupply(p, outcome.Add)
	recreates := func(s step) bool { return s.recreates }
	if i := slices.IndexFunc(p.steps, recreates); i >= 0 { // That is done last.
		p = p.without(recreates).with(p.steps[i])
	}
	for _, raise := range slices.Backward(outcome.Raises) {
		p.steps = slices.Insert(slices.Clip(p.steps), 0, raiseStep(raise))
	}
	if len(p.steps) > 1 { // Waiting goes without saying.
		p = p.without(func(s step) bool { return s.text == retryOrder || s.text == rolloutOrder })
	}
	recipe := c.recipeFor(p, true)
	r := result{proposal: p}
	r.Fix = Fix{Actions: p.actions(), Change: p.change, Add: []NewNodes{}, Manual: append([]string{}, slices.Compact(recipe.manual)...), Commands: [][]string{}}
	var orders []string
	for _, s := range p.steps {
		orders = append(orders, s.text)
	}
	r.Text = sentence(orders...)
	for _, command := range recipe.commands {
		r.Commands = append(r.Commands, c.view.commandsFor.Direct(command))
	}
	for _, added := range outcome.Add {
		r.Add = append(r.Add, NewNodes{added.Kind.Nodes[0].Name, added.Count})
	}
	if len(r.Add) == 0 && p.like != "" {
		r.Add = append(r.Add, NewNodes{p.like, 1})
	}
	if len(r.Add) > 0 {
		r.Like = r.Add[0].Like
	}
	if outcome.Cluster != nil && outcome.IsCertain() && outcome.Expended == 0 && canCome {
		r.Verified, r.Places, r.Of = outcome.IsWhole(), outcome.Placed, outcome.Wanted
	}
	r.findings = append(c.findingsOn(outcome, r.Fix), c.findingsOnCuts(p)...)
	return r
}

// withAdditions has a proposal add the nodes that the simulator found to be needed.
func withAdditions(p proposal, additions []sim.Addition) proposal {
	if len(additions) == 0 {
		return p
	}
	var phrases []string
	for _, added := range additions {
		count := "a node"
		if added.Count > 1 {
			count = units.Count(added.Count, "node")
		}
		phrases = append(phrases, count+" like "+nodeset.DescribeKind(added.Kind.Nodes[0]))
	}
	addition := step{action: AddNode, cost: costCompletion, text: "add " + listOf(phrases), means: byNode}
	if p.like != "" {
		addition.cost = costAddNode
	}
	p.like = additions[0].Kind.Nodes[0].Name
	return p.without(func(s step) bool { return s.means == byNode }).with(addition)
}

func (c *completer) findingsOn(outcome sim.Outcome, fix Fix) (findings []string) {
	switch {
	case c.isLeftOut && c.view.knows(fit.Pods):
		findings = append(findings, "so many workloads are stuck that this fix is for one pod; explain this workload alone to have it sized and verified")
	case outcome.IsCrowded:
		findings = append(findings, "pods of other workloads wait for the same room, and may take it first; plan counts the nodes for all of them")
	case outcome.Rivals > 0 && len(fix.Add) > 0:
		findings = append(findings, fmt.Sprintf("the new nodes allow for %s of other workloads, which may take them first", units.Count(outcome.Rivals, "waiting pod")))
	}
	for _, key := range outcome.Doubted {
		if !slices.Contains(c.keys, key) {
			findings = append(findings, fmt.Sprintf("whether %s would get a new place for its pod is not known", key))
		}
	}
	if len(outcome.Victims) > 0 {
		findings = append(findings, describeVictims(outcome))
	}
	if outcome.Refusal != nil {
		findings = append(findings, "after that fix the API server would refuse a pod: "+outcome.Refusal.Error())
	}
	if fix.Of > 0 && c.stored == nil && c.key.CanRollOut() {
		findings = append(findings, fmt.Sprintf("the %s itself was not read, so a fix counts only the pods that exist", c.key.Kind))
	}
	if d, isDeployment := c.stored.(*appsv1.Deployment); isDeployment && d.Spec.Paused {
		findings = append(findings, "the Deployment is paused; a patch to its template also resumes it")
	}
	return findings
}

func describeVictims(outcome sim.Outcome) string {
	var owners []string
	for _, victim := range outcome.Victims {
		owners = append(owners, sim.KeyOf(victim.Occupant).String())
	}
	slices.Sort(owners)
	text := fmt.Sprintf("after that fix it is likely to preempt %s, of %s", units.Count(len(outcome.Victims), "pod"), listOf(slices.Compact(owners)))
	if outcome.Expended > 0 {
		text += fmt.Sprintf("; %d with a negative priority would get no new place", outcome.Expended)
	}
	return text
}
