package cli

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/jsonpath"

	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// pathItem is what a path can lead into.
type pathItem interface {
	*addressable | *addressableGroup
}

// fieldNames are those in the JSON of some types, at any depth. Any key may follow one of maps.
type fieldNames struct {
	all, maps sets.Set[string]
	seen      sets.Set[reflect.Type]
}

func fieldNamesOf[T pathItem](others ...string) fieldNames {
	names := fieldNames{sets.New(others...), sets.New[string](), sets.New[reflect.Type]()}
	names.add(reflect.TypeFor[T]())
	return names
}

func (names fieldNames) add(t reflect.Type) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || names.seen.Has(t) {
		return
	}
	names.seen.Insert(t)
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || (name == "" && !field.Anonymous) {
			continue
		}
		names.all.Insert(name)
		if field.Type.Kind() == reflect.Map {
			names.maps.Insert(name)
		}
		names.add(field.Type)
	}
}

// parseTemplate refuses a field that no item has. kubectl would print nothing for it, which
// would hide that these items are not whole pods.
func parseTemplate[T pathItem](text string, otherFields ...string) (*jsonpath.JSONPath, error) {
	tree, err := jsonpath.Parse("", text)
	if err != nil {
		return nil, err
	}
	if name := unknownField(tree.Root, fieldNamesOf[T](otherFields...)); name != "" {
		return nil, fmt.Errorf("an item has no field %q; it has those of -o json, such as .namespace, .since and .workload.kind", name)
	}
	template := jsonpath.New("").AllowMissingKeys(true)
	return template, template.Parse(text)
}

func unknownField(list *jsonpath.ListNode, known fieldNames) (name string) {
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *jsonpath.ListNode:
			name = cmp.Or(name, unknownField(n, known))
		case *jsonpath.FilterNode:
			name = cmp.Or(name, unknownField(n.Left, known), unknownField(n.Right, known))
		case *jsonpath.FieldNode:
			if known.maps.Has(n.Value) {
				return name
			}
			if !known.all.Has(n.Value) {
				name = cmp.Or(name, n.Value)
			}
		}
	}
	return name
}

// writeTemplate writes items through a template that has been checked.
func writeTemplate[T pathItem](w io.Writer, text string, items []T) error {
	template, err := parseTemplate[T](text, "items") // One with a range can be executed only once.
	if err == nil {
		err = template.Execute(escape.Writer(w), map[string][]T{"items": items})
	}
	if err != nil {
		return badInputf("-o jsonpath: %w", err)
	}
	return nil
}

// fieldPath leads to values within one item.
type fieldPath[T pathItem] struct{ *jsonpath.JSONPath }

// parseFieldPath takes a path with or without its braces and its first dot, as kubectl does.
func parseFieldPath[T pathItem](text string) (fieldPath[T], error) {
	inner := strings.TrimPrefix(strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}"), ".")
	if inner == "" || strings.ContainsAny(inner, "{}") {
		return fieldPath[T]{}, fmt.Errorf("%q is not one path, such as .name", text)
	}
	template, err := parseTemplate[T]("{." + inner + "}")
	return fieldPath[T]{template}, err
}

// find returns no value for an index that is out of range.
func (p fieldPath[T]) find(item T) []reflect.Value {
	found, _ := p.FindResults(item)
	return slices.Concat(found...)
}

func (p fieldPath[T]) text(item T) string {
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

func (p fieldPath[T]) sortKey(item T) sortKey {
	if found := p.find(item); len(found) == 1 && found[0].CanInt() {
		return sortKey{number: found[0].Int()}
	}
	return sortKey{text: p.text(item)}
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.number, other.number), cmp.Compare(k.text, other.text))
}
