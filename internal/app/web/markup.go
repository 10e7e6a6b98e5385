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

// These keep the page small, whatever is in a cluster. maxRows bounds each of the small charts and lists.
const (
	maxText = 600
	maxRows = 8
)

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

// source returns code whole, with its line breaks. [html.Render] escapes it, except in a style sheet or a script.
func source(code string) *html.Node { return &html.Node{Type: html.TextNode, Data: code} }

func link(to address, label string) *html.Node { return element("a", "href", to.link())(text(label)) }

// keyed gives an element a key, by which a refresh finds it among its siblings.
func keyed(key string, e *html.Node) *html.Node {
	e.Attr = append(e.Attr, html.Attribute{Key: "data-key", Val: key})
	return e
}

// addBounded adds the first few of some items to a list, and says how many more there are.
func addBounded[Item any](list *html.Node, items []Item, describe func(Item) *html.Node) {
	for _, item := range items[:min(len(items), maxRows)] {
		add(list, describe(item))
	}
	if more := len(items) - maxRows; more > 0 {
		add(list, element("li", "class", "soft")(text(fmt.Sprintf("and %d more", more))))
	}
}

// titled returns a list under a heading, or nothing if it is empty.
func titled(title string, list *html.Node) []*html.Node {
	if list.FirstChild == nil {
		return nil
	}
	return []*html.Node{element("h3")(text(title)), list}
}

func table(class string, rows *html.Node, headings ...string) *html.Node {
	head := element("tr")()
	for _, heading := range headings {
		add(head, element("th", "scope", "col")(text(heading)))
	}
	return element("table", "class", "list "+class)(element("thead")(head), rows)
}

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
