package cli

import (
	"io"
	"slices"
	"strconv"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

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
	writeSections(w, r.BlockedSections(), wide)
	writeSections(w, r.ShortageSections(), wide)
	writeNewNodes(w, "COMING", r.Coming, wide)
	writeNewNodes(w, "ADD FIRST", r.Add, wide)
	writePreempted(w, r.Preempted, wide)
	if len(r.Lost) > 0 {
		writeLine(w, "")
		t := newTable(w, true, wide, 0)
		t.row("NAMESPACE", "WORKLOAD", "PODS", "LOST")
		for _, lost := range r.Lost {
			t.row(lost.Namespace, lost.Workload.String(), strconv.Itoa(lost.Count), lost.Describe())
		}
		t.flush()
	}
	writeCaveats(w, r.Unknown, r.Assumed)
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

// writeSections gives only the headings of those beyond the first few, unless wide is set.
func writeSections(w io.Writer, sections []report.Section, wide bool) {
	for i, s := range sections {
		isDetailed := wide || len(sections) <= manyGroups || i < largestGroups
		if isDetailed || i == largestGroups {
			writeLine(w, "")
		}
		writeLine(w, s.Heading)
		if isDetailed {
			describeGroup(w, s.Group, false)
		}
	}
	if !wide && len(sections) > manyGroups {
		writeLine(w, "For the causes and fixes of those, use -o wide.")
	}
}
