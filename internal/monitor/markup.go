package monitor

import (
	"strconv"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/internal/escape"
	"github.com/unschedwatch/unschedwatch/internal/report"
)

// The page is built as a tree, which [html.Render] escapes, and not with
// html/template. That package calls methods by name, so the linker would have to
// keep every method of client-go: see docs/performance.md.

// element returns an element. attributes are names and values in turn.
func element(name string, attributes ...string) func(children ...*html.Node) *html.Node {
	return func(children ...*html.Node) *html.Node {
		e := &html.Node{Type: html.ElementNode, Data: name}
		for i := 0; i < len(attributes); i += 2 {
			e.Attr = append(e.Attr, html.Attribute{Key: attributes[i], Val: attributes[i+1]})
		}
		for _, child := range children {
			e.AppendChild(child)
		}
		return e
	}
}

// text returns text of bounded length, with its control characters made visible.
func text(s string) *html.Node {
	const maxLength = 400
	return &html.Node{Type: html.TextNode, Data: report.Shorten(escape.Line(s), maxLength)}
}

func number(n int) *html.Node { return text(strconv.Itoa(n)) }
