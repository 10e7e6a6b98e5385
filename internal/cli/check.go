package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// tightestWorkloads is how many get a line on their room, unless the output is wide.
const tightestWorkloads = 10

type checkCommand struct {
	*app
	inputs      planInputs
	format      format
	only        []string
	failIfShort bool
}

func (a *app) checkCommand() *cobra.Command {
	c := &checkCommand{app: a}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Say which workloads would not survive a restart, a rollout, their autoscaler's maximum, a drain or a lost zone",
		Example: a.examples(
			"# What is at risk, and how many more replicas each workload has room for", "check -A",
			"# Before an upgrade", "check -A --only Drain",
			"# Exit 3 unless these manifests pass", "check -n shop --add app.yaml --fail-if-short"),
		Args: noPodNames,
		RunE: c.run,
	}
	c.inputs.source.bind(cmd)
	c.format.bind(cmd)
	cmd.Flags().StringArrayVar(&c.inputs.add, "add", nil, "check the workloads of the manifests in this file or folder, as if applied; - is stdin; repeatable")
	cmd.Flags().StringSliceVar(&c.only, "only", nil, "only these checks, of "+strings.Join(checkNames(), ","))
	cmd.Flags().BoolVar(&c.failIfShort, "fail-if-short", false, "exit 3 if a check fails, or could not be made")
	completeWith(cmd, "only", checkNames()...)
	return cmd
}

func checkNames() (names []string) {
	for _, check := range scenario.Checks() {
		names = append(names, string(check))
	}
	return names
}

func (c *checkCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	var only []scenario.Check
	for _, name := range c.only {
		check, exists := scenario.ParseCheck(name)
		if !exists {
			return badInputf("--only %q is no check: want some of %s", name, strings.Join(checkNames(), ", "))
		}
		only = append(only, check)
	}
	c.favorMemory(checkGCPercent)
	defer c.showProgress("Reading the input")()
	request, src, err := c.inputs.open(ctx, c.app, sourceNeeds{keepsSpecs: true, isGate: c.failIfShort})
	if err != nil {
		return err
	}
	found, err := request.Check(ctx, src.Source, only, src.selection, c.explainOptions(c.inputs.source.now.Time))
	if err != nil {
		return err
	}
	c.endProgress()
	if found.Workloads == 0 && len(found.Unknown) == 0 {
		return c.finishWithNoWorkloads(cmd, src)
	}
	if err := checkOutput(found).print(c.stdout, c.format); err != nil {
		return err
	}
	switch {
	case c.failIfShort && len(found.Items) > 0:
		return checkFailed(fmt.Errorf("%s did not pass", units.Count(len(found.Items), "check")))
	case c.failIfShort && len(found.Unknown) > 0:
		return checkFailed(errors.New(found.Unknown[0]))
	default:
		return nil
	}
}

// finishWithNoWorkloads keeps a slip in the selection from passing for a cluster that is well.
func (c *checkCommand) finishWithNoWorkloads(cmd *cobra.Command, src *openSource) error {
	if missing := src.DescribeMissingNamespace(cmd.Context(), src.selection.Namespace); missing != "" && len(c.inputs.add) == 0 {
		return badInput(errors.New(missing))
	}
	if selector := src.selection.LabelSelector(); selector != "" {
		return badInputf("no workload matches the selector %q %s", selector, src.selection.Scope())
	}
	c.notef("There is no workload to check %s.", src.selection.Scope())
	return output{data: whole(report.NewCheck(&scenario.Report{}))}.print(c.stdout, c.format)
}

func checkOutput(found *scenario.Report) output {
	r := report.NewCheck(found)
	var names []string
	seen := map[scenario.Workload]bool{}
	for _, item := range found.Items {
		if !seen[item.Workload] {
			seen[item.Workload], names = true, append(names, item.Namespace+"/"+item.String())
		}
	}
	return output{data: whole(r), names: names, hasUnnamed: true, text: func(w io.Writer, wide bool) {
		writeLine(w, report.SummarizeCheck(found))
		for _, skipped := range r.Skipped {
			writeLine(w, fmt.Sprintf("%s was left out: %s.", skipped.Check, skipped.Reason))
		}
		writeRisks(w, found.Items, wide)
		writeRoom(w, r.Room, wide)
		writeCaveats(w, r.Unknown, r.Assumed)
	}}
}

func writeRisks(w io.Writer, items []scenario.Item, wide bool) {
	if len(items) == 0 {
		return
	}
	writeLine(w, "")
	t := newTable(w, true, wide, 0)
	hasAutoscaler := slices.ContainsFunc(items, func(item scenario.Item) bool { return item.Autoscaler != nil })
	row := func(supply, fix string, cells ...string) {
		if hasAutoscaler {
			cells = append(cells, supply)
		}
		t.row(append(cells, fix)...)
	}
	row("SCALES UP", "FIX", "NAMESPACE", "WORKLOAD", "CHECK", "WHERE", "SHORT", "RUNNING", "CAUSE")
	var sections []report.Section
	for _, item := range items {
		short, where := strconv.Itoa(item.Count), "-"
		if item.Count == 0 {
			short = "blocks"
		}
		if item.AtRisk {
			short += " (at risk)"
		}
		if len(item.Where) > 0 {
			where = units.ListFirst(item.Where, 1)
		}
		supply := string(report.WouldSupply(item.Autoscaler))
		if item.Autoscaler == nil && item.NewNodeHelps == explain.No {
			supply = "-"
		}
		row(supply, report.DescribeFix(item.Fixes[0]), item.Namespace, item.String(), string(item.Check), where, short, strconv.Itoa(item.Running), string(item.RootCause.Code))
		sections = append(sections, report.Section{Heading: fmt.Sprintf("%s in %s: %s", item, item.Namespace, item.Check), Group: report.GroupOf(item.Shortage)})
	}
	t.flush()
	if wide {
		writeSections(w, sections, wide)
	} else {
		writeLine(w, "For each cause in full, other fixes and their commands, use -o wide.")
	}
}

func writeRoom(w io.Writer, rooms []report.Room, wide bool) {
	if len(rooms) == 0 {
		return
	}
	shown := rooms
	if !wide {
		shown = rooms[:min(len(rooms), tightestWorkloads)]
	}
	writeLine(w, "")
	t := newTable(w, true, wide, 0)
	t.row("NAMESPACE", "WORKLOAD", "REPLICAS", "ROOM FOR")
	for _, room := range shown {
		t.row(room.Namespace, room.Workload.String(), strconv.Itoa(room.Replicas), room.Describe())
	}
	t.flush()
	if len(shown) < len(rooms) {
		writeLine(w, fmt.Sprintf("Those are the %d of %d workloads with the least room. For all, use -o wide.", len(shown), len(rooms)))
	}
}
