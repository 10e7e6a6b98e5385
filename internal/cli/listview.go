package cli

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

// listView prints pods, once or again and again.
type listView struct {
	format     pathFormat[*addressable]
	sortBy     *fieldPath[*addressable]
	noHeaders  bool
	namespaces bool
	// widths are those of the columns so far. The headers come only with the first rows.
	widths  []int
	printed bool
}

func (v *listView) bind(cmd *cobra.Command) {
	v.format.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&v.noHeaders, "no-headers", false, "leave out a table's first line")
	flags.Func("sort-by", "sort by this `path` into the JSON of an item, such as .name or .workload.name", func(text string) error {
		path, err := parseFieldPath[*addressable](text)
		v.sortBy = &path
		return err
	})
	completeWith(cmd, "sort-by", ".name", ".namespace", ".since", ".state", ".workload.name", ".metadata.creationTimestamp")
}

// sort puts items, and the pods that they describe, in the order of --sort-by.
func (v *listView) sort(items []report.Pod, pods []*v1.Pod) ([]report.Pod, []*v1.Pod) {
	if v.sortBy == nil {
		return items, pods
	}
	keys, order := make([]sortKey, len(items)), make([]int, len(items))
	for i := range items {
		keys[i], order[i] = v.sortBy.sortKey(newAddressable(items[i], pods[i])), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return keys[a].compare(keys[b]) })
	sortedItems, sortedPods := make([]report.Pod, len(items)), make([]*v1.Pod, len(items))
	for to, from := range order {
		sortedItems[to], sortedPods[to] = items[from], pods[from]
	}
	return sortedItems, sortedPods
}

// print is given items, and the pods that they describe.
func (v *listView) print(to io.Writer, items []report.Pod, pods []*v1.Pod, now time.Time) error {
	w := bufio.NewWriter(to)
	if v.format.format == formatYAML && v.printed {
		_, _ = w.WriteString("---\n")
	}
	v.printed = true
	if v.format.format == formatJSONPath {
		all := make([]*addressable, len(items))
		for i := range items {
			all[i] = newAddressable(items[i], pods[i])
		}
		if err := writeTemplate(w, v.format.template, all); err != nil {
			return err
		}
		return w.Flush()
	}
	o := output{data: listed(report.List{Items: []report.Pod{}}, items)}
	o.text = func(w io.Writer, wide bool) { v.tabulate(w, wide, items, pods, now) }
	for _, p := range items {
		o.names = append(o.names, p.Namespace+"/"+p.Name)
	}
	return o.print(w, v.format.format)
}

func (v *listView) tabulate(w io.Writer, wide bool, items []report.Pod, pods []*v1.Pod, now time.Time) {
	t, headers := newTable(w, v.namespaces, wide, 2), []string{"NAMESPACE", "NAME", "STATE", "AGE", "STALE", "CAUSE", "WORKLOAD", "MESSAGE"}
	cells := func(p report.Pod, _ *v1.Pod) []string {
		return []string{
			p.Namespace, p.Name, cmp.Or(string(p.Departure), string(p.State)), report.Age(p.Since.Time, now), strconv.FormatBool(p.Stale),
			report.Shorten(report.MainCause(p.Causes), causeWidth), p.Workload.String(), p.Message,
		}
	}
	if v.format.format == formatColumns {
		t, headers = newTable(w, true, true, 0), slices.Clone(v.format.headers)
		cells = func(p report.Pod, pod *v1.Pod) []string { return v.format.cells(newAddressable(p, pod)) }
	}
	if t.widths = v.widths; v.widths == nil && !v.noHeaders {
		t.row(headers...)
	}
	for i := range items {
		t.row(cells(items[i], pods[i])...)
	}
	t.flush()
	v.widths = t.widths
}
