package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// maxPlaces bounds the nodes or zones that a line names.
const maxPlaces = 2

func scenarioOutput(r report.Scenario) output {
	var names []string
	add := func(namespace string, w explain.Workload) {
		if name := namespace + "/" + w.String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, b := range r.Blocked {
		add(b.Namespace, b.Workload)
	}
	for _, s := range r.Explained {
		add(s.Namespace, s.Workload)
	}
	return output{data: whole(r), names: names, hasUnnamed: true, text: func(w io.Writer, wide bool) { writeScenario(w, r, wide) }}
}

func writeScenario(w io.Writer, r report.Scenario, wide bool) {
	writeLine(w, r.Summary)
	writeSections(w, blockedSections(r.Blocked), wide)
	writeSections(w, shortageSections(withoutLostPods(r)), wide)
	writeNewNodes(w, "COMING", r.Coming, wide)
	writeNewNodes(w, "ADD FIRST", r.Add, wide)
	writePreempted(w, r.Preempted, wide)
	if len(r.Lost) > 0 {
		writeLine(w, "")
		t := newTable(w, true, wide, 0)
		t.row("NAMESPACE", "WORKLOAD", "PODS", "LOST")
		for _, lost := range r.Lost {
			what := "the pod, which has no controller"
			if len(lost.Volumes) > 0 {
				what = "the data in the emptyDir " + units.List(lost.Volumes)
			}
			t.row(lost.Namespace, lost.Workload.String(), strconv.Itoa(lost.Count), what)
		}
		t.flush()
	}
	writeCaveats(w, r.Unknown, r.Assumed)
}

// withoutLostPods returns the shortages but for those of the pods that the table of losses names.
func withoutLostPods(r report.Scenario) []report.Shortage {
	return slices.DeleteFunc(slices.Clone(r.Explained), func(s report.Shortage) bool {
		return slices.ContainsFunc(r.Lost, func(lost report.Lost) bool {
			return lost.Namespace == s.Namespace && lost.Workload == s.Workload && len(lost.Volumes) == 0
		})
	})
}

func writeCaveats(w io.Writer, unknown, assumed []string) {
	if len(unknown)+len(assumed) > 0 {
		writeLine(w, "")
	}
	for _, text := range unknown {
		writeLine(w, "Unknown: "+text+".")
	}
	for _, text := range assumed {
		writeLine(w, text)
	}
}

// section is a heading, and a cause with its fixes.
type section struct {
	heading string
	group   report.Group
}

// writeSections gives only the headings of those beyond the first few, unless wide is set.
func writeSections(w io.Writer, sections []section, wide bool) {
	for i, s := range sections {
		isDetailed := wide || len(sections) <= manyGroups || i < largestGroups
		if isDetailed || i == largestGroups {
			writeLine(w, "")
		}
		writeLine(w, s.heading)
		if isDetailed {
			describeGroup(w, s.group, false)
		}
	}
	if !wide && len(sections) > manyGroups {
		writeLine(w, "For the causes and fixes of those, use -o wide.")
	}
}

func wouldOrMay(atRisk bool) string {
	if atRisk {
		return "may"
	}
	return "would"
}

// blockedSections has one for each workload and obstacle, whatever the node.
func blockedSections(blocked []report.Blocked) (sections []section) {
	for len(blocked) > 0 {
		first, nodes, pods, atRisk := blocked[0], []string{}, 0, true
		blocked = slices.DeleteFunc(slices.Clone(blocked), func(b report.Blocked) bool {
			if b.Namespace != first.Namespace || b.Workload != first.Workload || b.Code != first.Code {
				return false
			}
			nodes, pods, atRisk = append(nodes, b.Node), pods+b.Count, atRisk && b.AtRisk
			return true
		})
		heading := fmt.Sprintf("%s in %s %s block the drain of %s, with %s", first.Workload, first.Namespace, wouldOrMay(atRisk), units.ListFirst(nodes, maxPlaces), units.Count(pods, "pod"))
		sections = append(sections, section{heading, report.Group{State: explain.NotCreated, RootCause: explain.RootCause{Text: first.Reason}, Fixes: first.Fixes}})
	}
	return sections
}

func shortageSections(shortages []report.Shortage) (sections []section) {
	for _, s := range shortages {
		heading := fmt.Sprintf("%s in %s %s be %s short, with %d running", s.Workload, s.Namespace, wouldOrMay(s.AtRisk), units.Count(s.Count, "pod"), s.Running)
		if len(s.Where) > 0 {
			heading += ", in the turn of " + units.ListFirst(s.Where, maxPlaces)
		}
		sections = append(sections, section{heading, s.Group})
	}
	return sections
}
