package web

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// view is one of the page's lists.
type view string

const (
	stuckView view = ""
	risksView view = "risks"
	nodesView view = "nodes"
)

// address is what a URL's query asks to see. Its names are a released format.
type address struct {
	view view
	// The filter. Each list heeds the parts that its form has.
	namespace, cause, check, text string
	// page counts from 1.
	page int
	// workload or node, if set, is opened in place of the list. The rest is then the list to go back to.
	workload, node string
}

func parseAddress(query url.Values) address {
	page, _ := strconv.Atoi(query.Get("page"))
	a := address{
		namespace: query.Get("namespace"), cause: query.Get("cause"), check: query.Get("check"), text: strings.TrimSpace(query.Get("q")),
		page: max(1, page), workload: strings.TrimSpace(query.Get("workload")),
	}
	if v := view(query.Get("view")); v == risksView || v == nodesView {
		a.view = v
	}
	if a.workload == "" {
		a.node = strings.TrimSpace(query.Get("node"))
	}
	return a
}

// link is relative, so that it works behind a proxy that adds to the path.
func (a address) link() string {
	query := url.Values{}
	for name, value := range map[string]string{
		"view": string(a.view), "namespace": a.namespace, "cause": a.cause, "check": a.check, "q": a.text, "workload": a.workload, "node": a.node,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if a.page > 1 {
		query.Set("page", strconv.Itoa(a.page))
	}
	return "?" + query.Encode()
}

func (a address) isFiltered() bool {
	return a.namespace != "" || a.cause != "" || a.check != "" || a.text != ""
}

// list returns the list that a workload or a node was opened from.
func (a address) list() address {
	a.workload, a.node = "", ""
	return a
}

func (a address) ofWorkload(key workload.Key) address {
	a.workload, a.node = bounded(pathOf(key)), ""
	return a
}

func (a address) ofNode(name string) address {
	a.workload, a.node = "", bounded(name)
	return a
}

func keyOf(namespace string, w explain.Workload) workload.Key {
	return workload.Key{Namespace: namespace, Kind: w.Kind, Name: w.Name}
}

// pathOf returns "namespace/Kind/name".
func pathOf(key workload.Key) string { return key.Namespace + "/" + key.String() }

// titleOf returns "Kind/name in namespace".
func titleOf(key workload.Key) string { return key.String() + " in " + key.Namespace }
