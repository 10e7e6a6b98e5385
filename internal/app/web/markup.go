package web

import (
	"fmt"
	"hash/fnv"
	"strconv"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// The page is built as a tree, which [html.Render] escapes, and not with
// html/template. That package calls methods by name, so the linker would have to
// keep every method of client-go: see docs/architecture.md.

// maxText keeps the page small, whatever a cluster's texts are.
const maxText = 600

// element returns an element. attributes are names and values in turn. A child that is nil is left out.
func element(name string, attributes ...string) func(children ...*html.Node) *html.Node {
	return func(children ...*html.Node) *html.Node {
		e := &html.Node{Type: html.ElementNode, Data: name}
		for i := 0; i < len(attributes); i += 2 {
			e.Attr = append(e.Attr, html.Attribute{Key: attributes[i], Val: attributes[i+1]})
		}
		return add(e, children...)
	}
}

// add appends those of children that are not nil, and returns parent.
func add(parent *html.Node, children ...*html.Node) *html.Node {
	for _, child := range children {
		if child != nil {
			parent.AppendChild(child)
		}
	}
	return parent
}

// text returns text of bounded length, with its control characters made visible.
func text(s string) *html.Node { return &html.Node{Type: html.TextNode, Data: bounded(s)} }

func bounded(s string) string { return report.Shorten(escape.Line(s), maxText) }

// source returns our own style sheet or script, which is not escaped.
func source(code string) *html.Node { return &html.Node{Type: html.TextNode, Data: code} }

func number(n int) *html.Node { return text(strconv.Itoa(n)) }

func soft(children ...*html.Node) *html.Node { return element("p", "class", "soft")(children...) }

func code(s string) *html.Node { return element("code")(text(s)) }

// section has an id, by which a refresh finds it again.
func section(id, title string, content ...*html.Node) *html.Node {
	return add(element("section", "id", id)(element("h2")(text(title))), content...)
}

// idOf returns an id that depends on parts alone, and has none of their text.
func idOf(parts ...string) string {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%q", parts)
	return fmt.Sprintf("i%x", hash.Sum64())
}

// share writes a part of a whole for CSS.
func share(part, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.1f%%", 100*min(1, part/whole))
}
