package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// With more than manyGroups, only the largestGroups get their details.
const (
	manyGroups    = 10
	largestGroups = 5
)

func (v explanationView) write(w io.Writer, groups []report.Group, wide bool) {
	titles := titlesOf(groups)
	t := newTable(w, true, wide, 0)
	t.row("NAMESPACE", "WORKLOAD", "PODS", "AGE", "ROOT CAUSE", "NEW NODE HELPS")
	for i, g := range groups {
		t.row(g.Namespace, titles[i], strconv.Itoa(g.Count+g.Missing), report.Age(g.Since.Time, v.now), describeInBrief(g.RootCause), string(g.NewNodeHelps))
	}
	t.flush()

	shown := groups
	if len(groups) > manyGroups && !wide && !v.allNodes && !v.allGroups {
		shown = groups[:largestGroups]
	}
	for i, g := range shown {
		_, _ = fmt.Fprintf(w, "\n%s\n", escape.Line(titles[i]+" in "+g.Namespace))
		describeGroup(w, g, wide)
		if v.allNodes {
			tabulateNodes(w, g)
		}
	}
	if len(shown) < len(groups) {
		_, _ = fmt.Fprintf(w, "\nThose are the %d largest of %d groups. For another, give its KIND/NAME; for all, -o wide.\n", len(shown), len(groups))
	}
}

// titlesOf adds the revision to a workload that has groups of several.
func titlesOf(groups []report.Group) []string {
	key := func(g report.Group) string { return g.Namespace + "/" + g.Workload.String() }
	first, hasSeveral := map[string]string{}, map[string]bool{}
	for _, g := range groups {
		if first[key(g)] == "" {
			first[key(g)] = g.Revision
		} else if g.Revision != "" && g.Revision != first[key(g)] {
			hasSeveral[key(g)] = true
		}
	}
	titles := make([]string, len(groups))
	for i, g := range groups {
		if titles[i] = g.Workload.String(); hasSeveral[key(g)] && g.Revision != "" {
			titles[i] += " (" + g.Revision + ")"
		}
	}
	return titles
}

// describeInBrief gives every code, and drops the details if they would stretch the table.
func describeInBrief(root explain.RootCause) string {
	text := root.String()
	if len(text) <= causeWidth || len(root.Also) == 0 {
		return report.Shorten(text, causeWidth)
	}
	codes := []string{string(root.Code)}
	for _, other := range root.Also {
		if !slices.Contains(codes, string(other.Code)) {
			codes = append(codes, string(other.Code))
		}
	}
	return strings.Join(codes, ", ")
}

// describeGroup gives the answer first, and then what supports it.
func describeGroup(w io.Writer, g report.Group, wide bool) {
	field := func(label, text string) {
		if text != "" {
			_, _ = fmt.Fprintf(w, "  %-10s %s\n", label+":", escape.Line(text))
		}
	}
	told := []string{g.RootCause.Text}
	field("Cause", g.RootCause.Text)
	for _, other := range g.RootCause.Also {
		told = append(told, other.Text)
		field("And", other.Text)
	}
	if a := g.Autoscaler; a != nil {
		field("Scale-up", a.Source+": "+a.Text)
	}
	for i, fix := range g.Fixes {
		if i > 0 {
			field("Or", report.DescribeFix(fix))
			continue
		}
		field("Fix", report.DescribeFix(fix))
		for _, sentence := range report.FurtherSteps(fix) {
			field("By hand", sentence)
		}
		if len(fix.Commands) > 0 {
			_, _ = fmt.Fprintln(w, "  Run:")
		}
		for _, command := range fix.Commands { // Each has its line to itself, so that they can be pasted together.
			_, _ = fmt.Fprintln(w, "    "+escape.Command(command))
		}
	}
	for _, finding := range g.Findings {
		if !slices.Contains(told, finding) {
			field("Found", finding)
		}
	}
	if g.State != explain.NotCreated && len(g.Fit.Nodes) > 0 {
		field("Unchecked", strings.Join(g.Fit.Unchecked, "; "))
	}
	if wide {
		describeEvidence(g, field)
	}
}

func describeEvidence(g report.Group, field func(label, text string)) {
	field("Message", g.Message)
	if g.State == explain.NotCreated {
		return
	}
	if g.Count > 1 {
		field("Checked", g.Fit.Pod+", the oldest")
	}
	for _, closest := range g.Fit.Nodes[:min(len(g.Fit.Nodes), 1)] {
		switch closest.State {
		case fit.Fits:
			field("Fits", closest.Name)
		case fit.Unknown:
			field("Closest", closest.Name+": nothing that was checked blocks it")
		default:
			field("Closest", closest.Name+": "+describeBlockers(closest))
		}
	}
	requests := report.Resources(g.Requests)
	if g.Count > 1 && len(g.Requests) > 0 {
		requests += fmt.Sprintf(" (the total of %d pods)", g.Count)
	}
	field("Requests", requests)
	field("Pods", strings.Join(g.Pods, ", "))
}

func tabulateNodes(w io.Writer, g report.Group) {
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
