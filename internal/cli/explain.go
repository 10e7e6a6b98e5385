package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/escape"
	"github.com/unschedwatch/unschedwatch/internal/report"
)

// explanation is a released format: fields may be added, but not changed or removed.
type explanation struct {
	NodesKnown bool             `json:"nodesKnown"`
	Items      []explainedGroup `json:"items"`
}

type explainedGroup struct {
	Namespace    string           `json:"namespace"`
	Workload     explain.Workload `json:"workload"`
	State        conditions.State `json:"state"`
	Count        int              `json:"count"`
	Pods         []string         `json:"pods"`
	Since        metav1.Time      `json:"since"`
	Message      string           `json:"message"`
	Causes       []explain.Cause  `json:"causes"`
	Requests     v1.ResourceList  `json:"requests"`
	NewNodeHelps explain.Answer   `json:"newNodeHelps"`
	Findings     []string         `json:"findings"`
	NextStep     string           `json:"nextStep"`
}

type explainCommand struct {
	*app
	source sourceFlags
	format format
}

func (a *app) explainCommand() *cobra.Command {
	c := &explainCommand{app: a}
	cmd := &cobra.Command{
		Use:   "explain [POD...]",
		Short: "Say why pods are stuck, by workload, and what to do",
		Example: a.examples(
			"# Everything that waits for a node", "explain -A",
			"# One pod, with the scheduler's own words", "explain -n shop checkout-7d9c6b5f4-x2k8p -o wide",
			"# From the output of kubectl cluster-info dump", "explain -f dump/"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	c.source.bind(cmd)
	c.format.bind(cmd)
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	names, err := podNames(args)
	if err != nil {
		return err
	}
	if len(names) > 0 && (c.source.selector != "" || c.source.schedulerName != "") {
		return badInputf("give either pod names, or -l and --scheduler-name")
	}
	src, err := c.source.open(ctx, c.app, names...)
	if err != nil {
		return err
	}
	pods, err := c.pods(ctx, src, names)
	if err != nil {
		return err
	}

	var nodes []*v1.Node
	if len(pods) > 0 {
		if nodes, err = src.nodes(ctx); err != nil {
			c.notef("Nodes could not be read, so this rests on the scheduler's messages alone: %v", err)
		} else if nodes == nil {
			c.notef("The input has no nodes, so this rests on the scheduler's messages alone.")
		}
	} else if len(names) == 0 {
		c.notef("No pods wait for a node %s.", describeScope(src.selection))
	}
	return explainOutput(explain.Groups(pods, nodes), nodes != nil, c.source.clock().Now()).print(c.stdout, c.format)
}

func (c *explainCommand) pods(ctx context.Context, src *source, names []types.NamespacedName) ([]*v1.Pod, error) {
	if len(names) == 0 {
		return src.pods(ctx)
	}
	var waiting []*v1.Pod
	for _, name := range names {
		pods, err := src.named(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			switch {
			case pod.Spec.NodeName != "":
				c.notef("%s/%s is already scheduled, on the node %s.", pod.Namespace, pod.Name, pod.Spec.NodeName)
			case conditions.StateOf(pod) == conditions.None:
				c.notef("%s/%s is terminating or has finished, and does not wait for a node.", pod.Namespace, pod.Name)
			case !slices.ContainsFunc(waiting, func(p *v1.Pod) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name }):
				waiting = append(waiting, pod)
			}
		}
	}
	return waiting, nil
}

func explainOutput(groups []explain.Group, nodesKnown bool, now time.Time) output[explanation] {
	o := output[explanation]{data: explanation{NodesKnown: nodesKnown, Items: []explainedGroup{}}}
	for _, g := range groups {
		item := explainedGroup{
			Namespace: g.Namespace, Workload: g.Workload, State: g.State, Count: len(g.Pods), Since: metav1.NewTime(g.Since),
			Message: g.Message, Causes: append([]explain.Cause{}, g.Causes...), Requests: g.Requests,
			NewNodeHelps: g.NewNodeHelps, Findings: append([]string{}, g.Findings...), NextStep: g.NextStep,
		}
		for _, pod := range g.Pods {
			item.Pods = append(item.Pods, pod.Name)
			o.names = append(o.names, pod.Namespace+"/"+pod.Name)
		}
		o.data.Items = append(o.data.Items, item)
	}
	o.text = func(w io.Writer, wide bool) {
		t := newTable(w, true, wide, 0)
		t.row("NAMESPACE", "WORKLOAD", "PODS", "AGE", "CAUSE", "NEW NODE HELPS")
		for _, g := range o.data.Items {
			cause := string(g.State)
			if g.State == conditions.Unschedulable {
				cause = report.Shorten(report.MainCause(g.Causes), causeWidth)
			}
			t.row(g.Namespace, g.Workload.String(), strconv.Itoa(g.Count), report.Age(g.Since.Time, now), cause, string(g.NewNodeHelps))
		}
		t.flush()
		for _, g := range o.data.Items {
			g.describe(w, wide)
		}
	}
	return o
}

func (g explainedGroup) describe(w io.Writer, wide bool) {
	field := func(label, text string) {
		if text != "" {
			_, _ = fmt.Fprintf(w, "  %-10s %s\n", label+":", escape.Line(text))
		}
	}
	_, _ = fmt.Fprintf(w, "\n%s\n", escape.Line(g.Workload.String()+" in "+g.Namespace))
	var causes []string
	for _, cause := range g.Causes {
		text := cause.String()
		if cause.Nodes > 0 {
			text += " on " + report.Count(cause.Nodes, "node")
		}
		causes = append(causes, text)
	}
	field("Causes", strings.Join(causes, ", "))
	if wide || len(g.Causes) == 0 {
		field("Message", g.Message)
	}
	for _, finding := range g.Findings {
		field("Found", finding)
	}
	field("Requests", report.Resources(g.Requests))
	field("Next step", g.NextStep)
	if wide {
		field("Pods", strings.Join(g.Pods, ", "))
	}
}
