package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// The formats that only list and explain have.
const (
	formatJSONPath format = "jsonpath"
	formatColumns  format = "custom-columns"
)

// pathFormat is the value of -o where that may have paths into items.
type pathFormat[T pathItem] struct {
	format
	template string
	headers  []string
	columns  []fieldPath[T]
}

func (f *pathFormat[T]) Set(text string) (err error) {
	name, argument, _ := strings.Cut(text, "=")
	switch *f = (pathFormat[T]{format: format(name)}); {
	case f.format == formatJSONPath && argument == "":
		return errors.New("give a template, as in jsonpath='{.items[*].workload.name}'")
	case f.format == formatJSONPath:
		f.template = argument
		_, err = parseTemplate[T](argument, "items")
		return err
	case f.format == formatColumns:
		return f.setColumns(argument)
	}
	if err := f.format.Set(text); err != nil {
		return fmt.Errorf("%w, jsonpath=TEMPLATE or custom-columns=COLUMNS", err)
	}
	return nil
}

func (f *pathFormat[T]) setColumns(columns string) error {
	for column := range strings.SplitSeq(columns, ",") {
		header, text, found := strings.Cut(column, ":")
		if !found {
			return errors.New("give each column a header and a path, as in custom-columns=NAME:.workload.name,CAUSE:.causes[0].code")
		}
		path, err := parseFieldPath[T](text)
		if err != nil {
			return err
		}
		f.headers, f.columns = append(f.headers, header), append(f.columns, path)
	}
	return nil
}

func (f *pathFormat[T]) isTable() bool {
	return f.format == formatTable || f.format == formatWide || f.format == formatColumns
}

func (f *pathFormat[T]) bind(cmd *cobra.Command) {
	f.format = formatTable
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(formats(), ", ")+", jsonpath=TEMPLATE, custom-columns=COLUMNS")
	completeWith(cmd, "output", append(formats(), "jsonpath=", "custom-columns=")...)
}

// cells returns an item's row under custom-columns.
func (f *pathFormat[T]) cells(item T) (cells []string) {
	for _, column := range f.columns {
		cells = append(cells, column.text(item))
	}
	return cells
}
