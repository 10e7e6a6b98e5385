package web

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/explain"
)

// address is what a URL's query asks to see. Its names are a released format.
type address struct {
	namespace, cause, text string
	// page counts from 1.
	page int
	// workload, if set, opens the workload with this [keyOf].
	workload string
}

func parseAddress(query url.Values) address {
	page, _ := strconv.Atoi(query.Get("page"))
	return address{
		namespace: query.Get("namespace"), cause: query.Get("cause"), text: strings.TrimSpace(query.Get("q")),
		page: max(1, page), workload: query.Get("workload"),
	}
}

// link is relative, so that it works behind a proxy that adds to the path.
func (a address) link() string {
	query := url.Values{}
	for name, value := range map[string]string{"namespace": a.namespace, "cause": a.cause, "q": a.text, "workload": a.workload} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if a.page > 1 {
		query.Set("page", strconv.Itoa(a.page))
	}
	return "?" + query.Encode()
}

func (a address) isFiltered() bool { return a.namespace != "" || a.cause != "" || a.text != "" }

// keyOf returns "namespace/Kind/name".
func keyOf(g *explain.Group) string { return bounded(g.Namespace + "/" + g.Workload.String()) }

// causesOf returns the codes of all of a group's root causes, the main one first.
func causesOf(g *explain.Group) []string {
	codes := []string{string(g.RootCause.Code)}
	for _, other := range g.RootCause.Also {
		if !slices.Contains(codes, string(other.Code)) {
			codes = append(codes, string(other.Code))
		}
	}
	return codes
}

// filter returns the groups that a asks for. Each word of its text must be somewhere in a group, in either case.
func (a address) filter(groups []explain.Group) (kept []*explain.Group) {
	words := strings.Fields(strings.ToLower(a.text))
	for i := range groups {
		g := &groups[i]
		if (a.namespace == "" || a.namespace == g.Namespace) && (a.cause == "" || slices.Contains(causesOf(g), a.cause)) && hasAll(g, words) {
			kept = append(kept, g)
		}
	}
	return kept
}

func hasAll(g *explain.Group, words []string) bool {
	if len(words) == 0 {
		return true
	}
	texts := []string{g.Namespace + "/" + g.Workload.String(), string(g.State), g.RootCause.String(), g.RootCause.Text, g.NextStep, g.Message}
	for _, other := range g.RootCause.Also {
		texts = append(texts, other.Text)
	}
	if g.Autoscaler != nil {
		texts = append(texts, g.Autoscaler.Source, g.Autoscaler.Text)
	}
	all := strings.ToLower(strings.Join(texts, "\n"))
	for _, word := range words {
		if !strings.Contains(all, word) && !slices.ContainsFunc(g.Pods, func(pod *v1.Pod) bool { return strings.Contains(pod.Name, word) }) {
			return false
		}
	}
	return true
}
