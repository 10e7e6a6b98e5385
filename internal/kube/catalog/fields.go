package catalog

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// identityFields are read of every kind.
func identityFields() []string {
	return wire.Under("ObjectMeta", "Name", "Namespace", "UID", "ResourceVersion", "CreationTimestamp", "DeletionTimestamp")
}

// Fields returns all that is read of the kind, as [wire.Keep] takes it.
func (e *Entry) Fields() []string { return wire.Outermost(slices.Concat(identityFields(), e.fields)) }

// Mask returns the mask that leaves [Entry.Fields].
func (e *Entry) Mask() *wire.Mask { return e.mask() }

// Reduce finishes, in place, an object that has passed through [Entry.Mask].
// It returns false if the object is of no use, as most Events are.
func (e *Entry) Reduce(object Object) (keep bool) { return e.reduce == nil || e.reduce(object) }

// Trim returns a copy of an object with only what is read, or false if that is nothing.
func (e *Entry) Trim(object Object) (_ Object, keep bool) {
	trimmed := e.New()
	encoded, err := object.Marshal()
	if err == nil {
		encoded, err = e.Mask().Append(nil, encoded)
	}
	if err == nil {
		err = trimmed.Unmarshal(encoded)
	}
	// No step fails for an object that is in memory. If one did, the object would be left out.
	return trimmed, err == nil && e.Reduce(trimmed)
}

// JSONPaths returns each of [Entry.Fields] as the keys that lead to it in JSON.
// It leaves out a field that this version of k8s.io/api lacks.
func (e *Entry) JSONPaths() (paths [][]string) {
	for _, path := range e.Fields() {
		if keys := jsonKeys(reflect.TypeOf(e.example), path); keys != nil {
			paths = append(paths, keys)
		}
	}
	return paths
}

func jsonKeys(t reflect.Type, path string) (keys []string) {
	names, mapKey := wire.CutKey(path)
	for name := range strings.SplitSeq(names, ".") {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		field, exists := t.FieldByName(name)
		if !exists {
			return nil
		}
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" || !field.Anonymous { // An inlined struct has no key.
			keys = append(keys, cmp.Or(key, name))
		}
		t = field.Type
	}
	if mapKey != "" {
		keys = append(keys, mapKey)
	}
	return keys
}
