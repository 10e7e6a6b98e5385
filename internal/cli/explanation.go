package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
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
	Fit          *explain.Fit     `json:"fit"`
}

func explainOutput(groups []explain.Group, nodesKnown, allNodes bool, now time.Time) output[explanation] {
	o := output[explanation]{data: explanation{NodesKnown: nodesKnown, Items: []explainedGroup{}}}
	for _, g := range groups {
		item := explainedGroup{
			Namespace: g.Namespace, Workload: g.Workload, State: g.State, Count: len(g.Pods), Since: metav1.NewTime(g.Since),
			Message: g.Message, Causes: append([]explain.Cause{}, g.Causes...), Requests: g.Requests,
			NewNodeHelps: g.NewNodeHelps, Findings: append([]string{}, g.Findings...), NextStep: g.NextStep, Fit: g.Fit,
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
			if allNodes {
				g.tabulateNodes(w)
			}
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
	g.describeFit(field)
	for _, finding := range g.Findings {
		field("Found", finding)
	}
	field("Requests", report.Resources(g.Requests))
	field("Next step", g.NextStep)
	if wide {
		field("Pods", strings.Join(g.Pods, ", "))
	}
}

// describeFit gives the closest node, and what keeps the pod off it.
func (g explainedGroup) describeFit(field func(label, text string)) {
	if len(g.Fit.Nodes) == 0 {
		return
	}
	if g.Count > 1 {
		field("Checked", g.Fit.Pod+", the oldest")
	}
	closest := g.Fit.Nodes[0]
	switch closest.State {
	case fit.Fits:
		field("Fits", closest.Name)
	case fit.Unknown:
		field("Closest", closest.Name+": nothing that was checked blocks it")
	default:
		field("Closest", closest.Name+": "+describeBlockers(closest))
	}
	field("Unchecked", strings.Join(g.Fit.Unchecked, "; "))
}

func (g explainedGroup) tabulateNodes(w io.Writer) {
	if len(g.Fit.Nodes) == 0 {
		return
	}
	_, _ = fmt.Fprintln(w)
	t := newTable(w, true, true, 0)
	t.row("  NODE", "FIT", "BLOCKERS")
	for _, node := range g.Fit.Nodes {
		t.row("  "+node.Name, string(node.State), describeBlockers(node))
	}
	t.flush()
}

func describeBlockers(node fit.NodeResult) string {
	phrases := make([]string, len(node.Blockers))
	for i, blocker := range node.Blockers {
		phrases[i] = blocker.String()
	}
	return strings.Join(phrases, "; ")
}
