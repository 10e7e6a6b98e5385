package cli

import (
	"io"
	"time"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

// explanationView says how groups are shown.
type explanationView struct {
	nodesKnown bool
	// allNodes adds a table of the nodes to each group. allGroups gives each its details, however many there are.
	allNodes, allGroups bool
	now                 time.Time
}

func (v explanationView) output(groups []explain.Group) output {
	items := report.NewGroups(groups)
	o := output{data: listed(report.Explanation{NodesKnown: v.nodesKnown, Items: []report.Group{}}, items), hasUnnamed: len(groups) > 0}
	for _, g := range groups {
		for _, pod := range g.Pods {
			o.names = append(o.names, pod.Namespace+"/"+pod.Name)
		}
	}
	o.text = func(w io.Writer, wide bool) { v.write(w, items, wide) }
	return o
}
