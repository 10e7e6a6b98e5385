package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

type listCommand struct {
	*app
	source                             sourceFlags
	policy                             policyFlags
	view                               listView
	states                             []string
	allStates, failIfStale, isWatching bool
}

func (a *app) listCommand() *cobra.Command {
	c := &listCommand{app: a}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show unschedulable pods, with their state, age, staleness and main cause",
		Example: a.examples(
			"# Unschedulable pods in all namespaces", "list -A",
			"# And each change to them, as it comes", "list -A --watch",
			"# Columns of your own", "list --sort-by .name -o custom-columns=NAME:.name,CAUSE:.causes[0].code",
			"# Also the gated and unjudged ones, with the scheduler's words", "list -A --all-states -o wide",
			"# Exit 3 if a verdict has stood for 15 minutes with no reset", "list -A --older-than 15m --fail-if-stale",
			"# From a dump, with no cluster", "list -f pods.json"),
		Args: noPodNames, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: c.run,
	}
	c.source.bind(cmd)
	c.policy.bind(cmd)
	c.view.bind(cmd)
	cmd.Flags().StringSliceVar(&c.states, "state", nil, "show the pods in these states: "+strings.Join(stateNames(), ", "))
	completeWith(cmd, "state", stateNames()...)
	cmd.Flags().BoolVarP(&c.isWatching, "watch", "w", false, "after the list, show each change until interrupted")
	cmd.Flags().BoolVar(&c.allStates, "all-states", false, "show every pod that waits for a node")
	cmd.Flags().BoolVar(&c.failIfStale, "fail-if-stale", false, "exit 3 if any verdict is stale")
	return cmd
}

func stateNames() (names []string) {
	for _, state := range conditions.States() {
		names = append(names, string(state))
	}
	return names
}

// wantedStates returns those to show. A table has the Reset pods, which would otherwise seem to
// have been placed during a pass. The other formats are for programs, which count on verdicts only.
func (c *listCommand) wantedStates() (states []conditions.State, err error) {
	for _, name := range c.states {
		i := slices.IndexFunc(stateNames(), func(known string) bool { return strings.EqualFold(known, name) })
		if i < 0 {
			return nil, badInputf("--state %q is none of %s", name, strings.Join(stateNames(), ", "))
		}
		states = append(states, conditions.States()[i])
	}
	switch {
	case c.allStates && len(states) > 0:
		return nil, badInputf("give either --state or --all-states")
	case c.allStates:
		return conditions.States(), nil
	case len(states) > 0:
		return states, nil
	case c.view.format.isTable():
		return []conditions.State{conditions.Unschedulable, conditions.Nominated, conditions.Reset}, nil
	default:
		return []conditions.State{conditions.Unschedulable, conditions.Nominated}, nil
	}
}

func (c *listCommand) describeWanted() string {
	if len(c.states) > 0 {
		return strings.Join(c.states, " or ") + " pods"
	}
	return "unschedulable pods"
}

func (c *listCommand) run(cmd *cobra.Command, _ []string) error {
	ctx, clk := cmd.Context(), c.source.clock()
	policy, err := c.policy.policy(cmd, clk)
	if err != nil {
		return err
	}
	states, err := c.wantedStates()
	if err != nil {
		return err
	}
	needs := sourceNeeds{kinds: policy.kindsNeeded(), isGate: c.failIfStale}
	if c.isWatching {
		if c.failIfStale || policy.nodes != nil {
			return badInputf("--watch does not go with --fail-if-stale or --on-new-nodes")
		}
		needs.whyNotFiles = "--watch does not go with -f"
	}
	endProgress := c.showProgress("Reading the input")
	src, err := c.source.open(ctx, c.app, needs)
	endProgress()
	if err != nil {
		return err
	}
	if c.view.namespaces = src.selection.Namespace == ""; c.isWatching {
		return c.watch(ctx, src, policy, states)
	}
	pods, err := src.WaitingPods(ctx, src.selection)
	if err != nil {
		return err
	}
	if err := src.loadNodes(ctx, policy.nodes, pods); err != nil {
		return err
	}

	hidden := map[conditions.State]int{}
	pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool {
		state := conditions.StateOf(pod)
		if slices.Contains(states, state) {
			return false
		}
		hidden[state]++
		return true
	})
	now := clk.Now()
	items, pods := c.view.sort(report.NewList(pods, policy, now).Items, pods)
	if err := c.view.print(c.stdout, items, pods, now); err != nil {
		return err
	}
	if len(pods) == 0 {
		c.notef("No %s found %s.", c.describeWanted(), src.selection.Scope())
	}
	c.noteHidden(hidden)
	c.noteUnchecked(src, policy.nodes)

	stale := 0
	for _, item := range items {
		if item.Stale {
			stale++
		}
	}
	if c.failIfStale && stale > 0 {
		return checkFailed(fmt.Errorf("found %s; run '%s explain' to see why", units.Count(stale, "stale verdict"), c.name()))
	}
	return nil
}

func (c *listCommand) noteHidden(hidden map[conditions.State]int) {
	total := 0
	var parts []string
	for _, state := range conditions.States() {
		if n := hidden[state]; n > 0 {
			total += n
			parts = append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if total > 0 {
		c.notef("%s in other states (%s); show them with --all-states.", units.Count(total, "pod"), strings.Join(parts, ", "))
	}
}
