package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

// The formats that only list has.
const (
	formatJSONPath format = "jsonpath"
	formatColumns  format = "custom-columns"
)

// listFormat is the value of list's -o.
type listFormat struct {
	format
	template string
	headers  []string
	columns  []fieldPath
}

func (f *listFormat) Set(text string) (err error) {
	name, argument, _ := strings.Cut(text, "=")
	switch *f = (listFormat{format: format(name)}); {
	case f.format == formatJSONPath && argument == "":
		return errors.New("give a template, as in jsonpath='{.items[*].name}'")
	case f.format == formatJSONPath:
		f.template = argument
		_, err = parseTemplate(argument, "items")
		return err
	case f.format == formatColumns:
		return f.setColumns(argument)
	}
	if err := f.format.Set(text); err != nil {
		return fmt.Errorf("%w, jsonpath=TEMPLATE or custom-columns=COLUMNS", err)
	}
	return nil
}

func (f *listFormat) setColumns(columns string) error {
	for column := range strings.SplitSeq(columns, ",") {
		header, text, found := strings.Cut(column, ":")
		if !found {
			return errors.New("give each column a header and a path, as in custom-columns=NAME:.name,CAUSE:.causes[0].code")
		}
		path, err := parseFieldPath(text)
		if err != nil {
			return err
		}
		f.headers, f.columns = append(f.headers, header), append(f.columns, path)
	}
	return nil
}

func (f *listFormat) isTable() bool {
	return f.format == formatTable || f.format == formatWide || f.format == formatColumns
}

// listView prints pods, once or again and again.
type listView struct {
	format     listFormat
	sortBy     *fieldPath
	noHeaders  bool
	namespaces bool
	// widths are those of the columns so far. The headers come only with the first rows.
	widths  []int
	printed bool
}

func (v *listView) bind(cmd *cobra.Command) {
	v.format.format = formatTable
	flags := cmd.Flags()
	flags.VarP(&v.format, "output", "o", "one of "+strings.Join(formats(), ", ")+", jsonpath=TEMPLATE, custom-columns=COLUMNS")
	completeWith(cmd, "output", append(formats(), "jsonpath=", "custom-columns=")...)
	flags.BoolVar(&v.noHeaders, "no-headers", false, "leave out a table's first line")
	flags.Func("sort-by", "sort by this `path` into the JSON of an item, such as .name or .workload.name", func(text string) error {
		path, err := parseFieldPath(text)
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
		cells = func(p report.Pod, pod *v1.Pod) (cells []string) {
			item := newAddressable(p, pod)
			for _, column := range v.format.columns {
				cells = append(cells, column.text(item))
			}
			return cells
		}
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
