package web

import (
	"fmt"

	"golang.org/x/net/html"
	"k8s.io/apimachinery/pkg/util/sets"
)

// rowsPerPage keeps the page small however long a list is.
const rowsPerPage = 50

// form is the filter of a list. It is there even if the list is empty or unknown, so that a refresh never takes away what is being typed.
func (p *page) form(placeholder string, choices ...*html.Node) *html.Node {
	// With autocomplete, the browser would put back a later filter above an earlier list.
	form := element("form", "id", "filter", "role", "search", "autocomplete", "off")()
	if p.address.view != stuckView {
		add(form, element("input", "type", "hidden", "name", "view", "value", string(p.address.view))())
	}
	add(form, choices...)
	add(form,
		element("input", "type", "search", "name", "q", "value", bounded(p.address.text), "placeholder", placeholder, "aria-label", placeholder)(),
		element("button")(text("Filter")),
	)
	if p.address.isFiltered() {
		add(form, link(address{view: p.address.view}, "Clear"))
	}
	return form
}

// choice is a dropdown. name is that of its parameter, and a noun.
func choice(name string, values sets.Set[string], chosen string) *html.Node {
	list := element("select", "name", name, "aria-label", name)(element("option", "value", "", "data-key", "all")(text("All " + name + "s")))
	for _, value := range sets.List(values.Insert(chosen).Delete("")) {
		attributes := []string{"value", bounded(value), "data-key", idOf(value)}
		if value == chosen {
			attributes = append(attributes, "selected", "")
		}
		add(list, element("option", attributes...)(text(value)))
	}
	return list
}

// pagedTable shows one page of a list of count rows, with the links to the others above it and below.
func (p *page) pagedTable(class string, count int, row func(i int) *html.Node, headings ...string) []*html.Node {
	if count == 0 {
		return nil
	}
	pages := (count + rowsPerPage - 1) / rowsPerPage
	at := p.address
	at.page = min(at.page, pages)
	rows := element("tbody")()
	for i := (at.page - 1) * rowsPerPage; i < min(count, at.page*rowsPerPage); i++ {
		add(rows, row(i))
	}
	return []*html.Node{pager("pager", at, pages), keyed("rows", table("stacking "+class, rows, headings...)), pager("last-pager", at, pages)}
}

func pager(id string, at address, pages int) *html.Node {
	if pages == 1 {
		return nil
	}
	turn := func(rel, label string, page int) *html.Node {
		if page < 1 || page > pages {
			return nil
		}
		to := at
		to.page = page
		return element("a", "class", "button", "rel", rel, "data-key", rel, "href", to.link())(text(label))
	}
	return element("nav", "id", id, "class", "pager", "aria-label", "Pages")(
		turn("prev", "Previous", at.page-1), element("span")(text(fmt.Sprintf("Page %d of %d", at.page, pages))), turn("next", "Next", at.page+1),
	)
}

// whyNoMatch is for a list that a filter has emptied. That must not pass for good news if the filter asks for what the monitor cannot have.
func (p *page) whyNoMatch() string {
	switch namespace := p.address.namespace; {
	case namespace != "" && !p.watches(namespace):
		return "The namespace " + namespace + " is not watched by this monitor."
	case namespace != "" && p.lacksNamespace(namespace):
		return "The namespace " + namespace + " was not found."
	default:
		return "Nothing matches the filter."
	}
}
