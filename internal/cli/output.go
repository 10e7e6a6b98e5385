package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/internal/escape"
	"github.com/unschedwatch/unschedwatch/internal/report"
)

// format is the value of -o.
type format string

const (
	formatTable format = "table"
	formatWide  format = "wide"
	formatName  format = "name"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
)

// causeWidth keeps an unknown cause, whose detail is its whole text, from
// stretching a table.
const causeWidth = 60

func formats() []string { return []string{"table", "wide", "name", "json", "yaml"} }

func (f *format) bind(cmd *cobra.Command) {
	*f = formatTable
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(formats(), ", "))
	completeWith(cmd, "output", formats()...)
}

func (f *format) Type() string { return "format" }

func (f *format) String() string { return string(*f) }

func (f *format) Set(text string) error {
	if !slices.Contains(formats(), text) {
		return fmt.Errorf("want one of %s", strings.Join(formats(), ", "))
	}
	*f = format(text)
	return nil
}

// output is a command's result in each of its forms.
type output[D report.List | explanation | planReport | passReport | waitReport] struct {
	data  D
	names []string
	// hasUnnamed is set if there may be something to show though there are no names.
	hasUnnamed bool
	text       func(w io.Writer, wide bool)
}

func (o output[D]) print(to io.Writer, f format) error {
	w := bufio.NewWriter(to) // It keeps the first error for Flush.
	switch f {
	case formatJSON, formatYAML:
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "    ")
		if err := encoder.Encode(o.data); err != nil {
			return err
		}
		text := escape.Lines(encoded.String())
		if f == formatYAML {
			converted, err := yaml.JSONToYAML([]byte(text))
			if err != nil {
				return err
			}
			text = escape.Lines(string(converted))
		}
		_, _ = w.WriteString(text)
	case formatName:
		for _, name := range o.names {
			_, _ = fmt.Fprintln(w, escape.Line(name))
		}
	default:
		if len(o.names) > 0 || o.hasUnnamed {
			o.text(w, f == formatWide)
		}
	}
	return w.Flush()
}

// table lines up columns as kubectl does. Its writer must keep errors for later.
type table struct {
	w                   *tabwriter.Writer
	skipFirst, skipLast int
}

// newTable starts a table whose first column is the namespace, which is shown
// only across namespaces, and whose last wideColumns are shown only if wide.
func newTable(w io.Writer, namespaces, wide bool, wideColumns int) *table {
	t := &table{w: tabwriter.NewWriter(w, 6, 4, 3, ' ', 0)}
	if !namespaces {
		t.skipFirst = 1
	}
	if !wide {
		t.skipLast = wideColumns
	}
	return t
}

func (t *table) row(cells ...string) {
	cells = cells[t.skipFirst : len(cells)-t.skipLast]
	for i := range cells {
		if cells[i] = escape.Line(cells[i]); cells[i] == "" {
			cells[i] = "<none>"
		}
	}
	_, _ = fmt.Fprintln(t.w, strings.Join(cells, "\t"))
}

func (t *table) flush() { _ = t.w.Flush() }
