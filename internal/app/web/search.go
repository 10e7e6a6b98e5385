package web

import (
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// search is the words of a filter's text, in lower case. A row is kept if it has each of them.
type search []string

func (a address) search() search { return strings.Fields(strings.ToLower(a.text)) }

// missingFrom returns the words that are not in the texts which a row shows.
func (s search) missingFrom(shown ...string) search {
	return slices.DeleteFunc(slices.Clone(s), func(word string) bool {
		return slices.ContainsFunc(shown, func(text string) bool { return strings.Contains(strings.ToLower(bounded(text)), word) })
	})
}

// namesOf returns the ways to name a workload, as in "shop/web" and "shop/deploy/web".
func namesOf(key workload.Key) []string {
	names := []string{key.Namespace + "/" + key.Name, pathOf(key)}
	if entry := catalog.Named(key.Kind); entry != nil && entry.ShortName != "" {
		names = append(names, key.Namespace+"/"+entry.ShortName+"/"+key.Name)
	}
	return names
}
