package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// As in kubectl, a column takes at least minColumn characters, of which columnGap are spaces.
const (
	minColumn = 6
	columnGap = 3
)

// table lines up columns as kubectl does. Its writer must keep errors for later.
type table struct {
	w                   io.Writer
	skipFirst, skipLast int
	rows                [][]string
	// widths only grow. Given those of an earlier table, this one lines up with it.
	widths []int
}

// newTable starts a table whose first column is the namespace, which is shown
// only across namespaces, and whose last wideColumns are shown only if wide.
func newTable(w io.Writer, namespaces, wide bool, wideColumns int) *table {
	t := &table{w: w}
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
		if i == len(t.widths) {
			t.widths = append(t.widths, minColumn)
		}
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cells[i])+columnGap)
	}
	t.rows = append(t.rows, cells)
}

func (t *table) flush() {
	for _, cells := range t.rows {
		last := len(cells) - 1
		for i, cell := range cells[:last] {
			_, _ = fmt.Fprint(t.w, cell, strings.Repeat(" ", t.widths[i]-utf8.RuneCountInString(cell)))
		}
		_, _ = fmt.Fprintln(t.w, cells[last])
	}
}
