package fit

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// term is a required term of pod affinity or anti-affinity. It has no
// matchLabelKeys, because the API server merges those into the selector.
type term struct {
	// position is for [Subject.Term].
	position    int
	topologyKey string
	selector    labels.Selector
	// A namespace is covered if it is listed, or if namespaceSelector is set and matches it.
	namespaces        []string
	namespaceSelector labels.Selector
}

func parseTerms(owner *v1.Pod, specs []v1.PodAffinityTerm) ([]term, error) {
	terms := make([]term, len(specs))
	for i, spec := range specs {
		t, err := parseTerm(owner, spec)
		if err != nil {
			return nil, err
		}
		t.position = i + 1
		terms[i] = t
	}
	return terms, nil
}

func parseTerm(owner *v1.Pod, spec v1.PodAffinityTerm) (t term, err error) {
	t = term{topologyKey: spec.TopologyKey, namespaces: spec.Namespaces}
	if t.selector, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
		return t, err
	}
	switch {
	case spec.NamespaceSelector != nil:
		t.namespaceSelector, err = metav1.LabelSelectorAsSelector(spec.NamespaceSelector)
	case len(t.namespaces) == 0:
		t.namespaces = []string{owner.Namespace}
	}
	return t, err
}

// ownTerms parses terms of the pod that is being checked, which an invalid one blocks.
func (q *query) ownTerms(code Code, specs []v1.PodAffinityTerm) []term {
	terms, err := parseTerms(q.pod, specs)
	if err != nil {
		q.everywhere.block(unsuited, func() Blocker {
			invalid := slices.IndexFunc(specs, func(spec v1.PodAffinityTerm) bool {
				_, err := parseTerm(q.pod, spec)
				return err != nil
			})
			return Blocker{Code: code, Detail: "a term is invalid: " + err.Error(), Subject: Subject{Term: invalid + 1}}
		})
	}
	return terms
}

func (t term) hasLabelsOf(pod labels.Set) bool { return t.selector.Matches(pod) }

func (t term) readsNamespaceLabels() bool {
	return t.namespaceSelector != nil && !t.namespaceSelector.Empty()
}

// canApply reports whether the model knows which namespaces t covers. If not, no
// node can be said to fit.
func (q *query) canApply(t term) bool { return !t.readsNamespaceLabels() || q.requires(Namespaces) }

func (m *model) covers(t term, namespace string) bool {
	if slices.Contains(t.namespaces, namespace) {
		return true
	}
	if t.namespaceSelector == nil {
		return false
	}
	var set labels.Set
	if object, exists := store.Get[*v1.Namespace](&m.objects, "", namespace); exists {
		set = object.Labels
	}
	return t.namespaceSelector.Matches(set)
}

// matchesAll reports whether every term selects a pod with this namespace and these labels.
func (m *model) matchesAll(terms []term, namespace string, set labels.Set) bool {
	return !slices.ContainsFunc(terms, func(t term) bool { return !t.hasLabelsOf(set) || !m.covers(t, namespace) })
}

// matching yields the pods that every term selects, a group at a time.
func (m *model) matching(terms ...term) iter.Seq[[]*resident] {
	return func(yield func([]*resident) bool) {
		for namespace, neighbours := range m.byLabels.All() {
			if !m.covers(terms[0], namespace) {
				continue
			}
			for _, g := range neighbours.All() {
				if m.matchesAll(terms, namespace, g.value) && !yield(g.members) {
					return
				}
			}
		}
	}
}
