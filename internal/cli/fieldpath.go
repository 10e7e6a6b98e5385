package cli

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// addressable is an item of list's JSON as a path sees it: with its text escaped, and
// with the metadata that kubectl's users reach for.
type addressable struct {
	report.Pod
	Since              string `json:"since"`
	LastTransitionTime string `json:"lastTransitionTime"`
	Metadata           struct {
		Namespace         string            `json:"namespace"`
		Name              string            `json:"name"`
		UID               types.UID         `json:"uid"`
		CreationTimestamp string            `json:"creationTimestamp"`
		Labels            map[string]string `json:"labels"`
	} `json:"metadata"`
}

func newAddressable(item report.Pod, pod *v1.Pod) *addressable {
	asText := func(t metav1.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339)
	}
	a := &addressable{Pod: item, Since: asText(item.Since), LastTransitionTime: asText(item.LastTransitionTime)}
	a.Causes = slices.Clone(a.Causes)
	texts := []*string{&a.Namespace, &a.Name, (*string)(&a.UID), &a.Reason, &a.Message, &a.Workload.Kind, &a.Workload.Name}
	for i := range a.Causes {
		texts = append(texts, &a.Causes[i].Detail)
	}
	for _, text := range texts {
		*text = escape.Line(*text)
	}
	m := &a.Metadata
	m.Namespace, m.Name, m.UID, m.CreationTimestamp, m.Labels = a.Namespace, a.Name, a.UID, asText(pod.CreationTimestamp), pod.Labels
	return a
}

// itemFields are all the fields of an [addressable], at any depth.
func itemFields() []string {
	return strings.Fields("namespace name uid state stale since lastTransitionTime reason message workload kind causes code nodes detail " +
		"departure metadata creationTimestamp labels")
}

// parseTemplate refuses a field that no item has. kubectl would print nothing for it, which
// would hide that these items are not whole pods.
func parseTemplate(text string, otherFields ...string) (*jsonpath.JSONPath, error) {
	tree, err := jsonpath.Parse("", text)
	if err != nil {
		return nil, err
	}
	if name := unknownField(tree.Root, append(otherFields, itemFields()...)); name != "" {
		return nil, fmt.Errorf("an item has no field %q; it has those of -o json, such as .name, .since and .workload.kind, and .metadata.labels", name)
	}
	template := jsonpath.New("").AllowMissingKeys(true)
	return template, template.Parse(text)
}

func unknownField(list *jsonpath.ListNode, known []string) (name string) {
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *jsonpath.ListNode:
			name = cmp.Or(name, unknownField(n, known))
		case *jsonpath.FilterNode:
			name = cmp.Or(name, unknownField(n.Left, known), unknownField(n.Right, known))
		case *jsonpath.FieldNode:
			if n.Value == "labels" { // Any key may follow.
				return name
			}
			if !slices.Contains(known, n.Value) {
				name = cmp.Or(name, n.Value)
			}
		}
	}
	return name
}

// writeTemplate writes items through a template that has been checked.
func writeTemplate(w io.Writer, text string, items []*addressable) error {
	template, err := parseTemplate(text, "items") // One with a range can be executed only once.
	if err == nil {
		err = template.Execute(escape.Writer(w), map[string][]*addressable{"items": items})
	}
	if err != nil {
		return badInputf("-o jsonpath: %w", err)
	}
	return nil
}

// fieldPath leads to values within one item.
type fieldPath struct{ *jsonpath.JSONPath }

// parseFieldPath takes a path with or without its braces and its first dot, as kubectl does.
func parseFieldPath(text string) (fieldPath, error) {
	inner := strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}"), ".")
	if inner == "" || strings.ContainsAny(inner, "{}") {
		return fieldPath{}, fmt.Errorf("%q is not one path, such as .name", text)
	}
	template, err := parseTemplate("{." + inner + "}")
	return fieldPath{template}, err
}

// find returns no value for an index that is out of range.
func (p fieldPath) find(item *addressable) []reflect.Value {
	found, _ := p.FindResults(item)
	return slices.Concat(found...)
}

func (p fieldPath) text(item *addressable) string {
	var texts []string
	for _, value := range p.find(item) {
		var text strings.Builder
		_ = p.PrintResults(&text, []reflect.Value{value}) // Each field of an item can be printed.
		texts = append(texts, text.String())
	}
	return strings.Join(texts, ",")
}

// sortKey orders numbers as such, and all else as text.
type sortKey struct {
	number int64
	text   string
}

func (p fieldPath) sortKey(item *addressable) sortKey {
	if found := p.find(item); len(found) == 1 && found[0].CanInt() {
		return sortKey{number: found[0].Int()}
	}
	return sortKey{text: p.text(item)}
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.number, other.number), cmp.Compare(k.text, other.text))
}
