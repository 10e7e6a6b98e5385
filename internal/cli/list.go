package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/report"
	"github.com/unschedwatch/unschedwatch/internal/units"
)

type listCommand struct {
	*app
	source                 sourceFlags
	policy                 policyFlags
	format                 format
	allStates, failIfStale bool
}

func (a *app) listCommand() *cobra.Command {
	c := &listCommand{app: a}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show unschedulable pods, with their state, age, staleness and main cause",
		Example: a.examples(
			"# Unschedulable pods in all namespaces", "list -A",
			"# Also the gated, reset and unjudged ones, with the scheduler's words", "list -A --all-states -o wide",
			"# Exit 3 if a verdict has stood for 15 minutes with no reset", "list -A --older-than 15m --fail-if-stale",
			"# From a dump, with no cluster", "list -f pods.json"),
		Args: noPodNames,
		RunE: c.run,
	}
	c.source.bind(cmd)
	c.policy.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().BoolVar(&c.allStates, "all-states", false, "show every pod that waits for a node")
	cmd.Flags().BoolVar(&c.failIfStale, "fail-if-stale", false, "exit 3 if any verdict is stale")
	return cmd
}

func (c *listCommand) run(cmd *cobra.Command, _ []string) error {
	ctx, clk := cmd.Context(), c.source.clock()
	policy, err := c.policy.policy(cmd, clk)
	if err != nil {
		return err
	}
	c.source.modelKinds = policy.kindsNeeded()
	src, err := c.source.open(ctx, c.app)
	if err != nil {
		return err
	}
	pods, err := src.pods(ctx)
	if err != nil {
		return err
	}
	if err := src.loadNodes(ctx, policy.nodes, pods); err != nil {
		return err
	}

	hidden := map[conditions.State]int{}
	pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool {
		state := conditions.StateOf(pod)
		if c.allStates || state == conditions.Unschedulable || state == conditions.Nominated {
			return false
		}
		hidden[state]++
		return true
	})
	now := clk.Now()
	list := report.NewList(pods, policy, now)
	if err := listOutput(list, src.selection.Namespace == "", now).print(c.stdout, c.format); err != nil {
		return err
	}
	if len(pods) == 0 {
		c.notef("No unschedulable pods found %s.", describeScope(src.selection))
	}
	c.noteHidden(hidden)
	c.noteUnchecked(src, policy.nodes)

	stale := 0
	for _, item := range list.Items {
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

func listOutput(list report.List, namespaces bool, now time.Time) output[report.List] {
	o := output[report.List]{data: list, text: func(w io.Writer, wide bool) {
		t := newTable(w, namespaces, wide, 2)
		t.row("NAMESPACE", "NAME", "STATE", "AGE", "STALE", "CAUSE", "WORKLOAD", "MESSAGE")
		for _, p := range list.Items {
			t.row(p.Namespace, p.Name, string(p.State), report.Age(p.Since.Time, now), strconv.FormatBool(p.Stale),
				report.Shorten(report.MainCause(p.Causes), causeWidth), p.Workload.String(), p.Message)
		}
		t.flush()
	}}
	for _, p := range list.Items {
		o.names = append(o.names, p.Namespace+"/"+p.Name)
	}
	return o
}
