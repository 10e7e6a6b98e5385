package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unschedwatch/unschedwatch/internal/base/escape"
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
type output struct {
	data  document
	names []string
	// hasUnnamed is set if there may be something to show though there are no names.
	hasUnnamed bool
	text       func(w io.Writer, wide bool)
}

func (o output) print(to io.Writer, f format) error {
	w := bufio.NewWriter(to) // It keeps the first error for Flush.
	switch f {
	case formatJSON, formatYAML:
		if err := o.data(w, f); err != nil {
			return err
		}
	case formatName:
		for _, name := range o.names {
			writeLine(w, name)
		}
	default:
		if len(o.names) > 0 || o.hasUnnamed {
			o.text(w, f == formatWide)
		}
	}
	return w.Flush()
}

// writeLine prints one line, with any control characters as escapes.
func writeLine(w io.Writer, text string) { _, _ = fmt.Fprintln(w, escape.Line(text)) }
