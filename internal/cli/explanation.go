package cli

import (
	"bufio"
	"cmp"
	"io"
	"slices"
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

func (v explanationView) print(to io.Writer, groups []explain.Group, f pathFormat[*addressableGroup]) error {
	if f.format != formatJSONPath && f.format != formatColumns {
		return v.output(groups).print(to, f.format)
	}
	items := make([]*addressableGroup, len(groups))
	for i, g := range report.NewGroups(groups) {
		var err error
		if items[i], err = newAddressableGroup(g); err != nil {
			return err
		}
	}
	w := bufio.NewWriter(to)
	if f.format == formatJSONPath {
		return cmp.Or(writeTemplate(w, f.template, items), w.Flush())
	}
	t := newTable(w, true, true, 0)
	if len(items) > 0 {
		t.row(slices.Clone(f.headers)...)
	}
	for _, item := range items {
		t.row(f.cells(item)...)
	}
	t.flush()
	return w.Flush()
}
