package catalog

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	var trimmed Object
	var err error
	if e.IsCustom {
		trimmed = object.DeepCopyObject().(Object)
		meta, kept := trimmed.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta), &metav1.PartialObjectMetadata{}
		err = e.copyMasked(&metav1.PartialObjectMetadata{ObjectMeta: *meta}, kept)
		*meta = kept.ObjectMeta
	} else {
		trimmed = e.New()
		err = e.copyMasked(object.(Message), trimmed.(Message))
	}
	// No step fails for an object that is in memory. If one did, the object would be left out.
	return trimmed, err == nil && e.Reduce(trimmed)
}

func (e *Entry) copyMasked(from, to Message) error {
	encoded, err := from.Marshal()
	if err != nil {
		return err
	}
	if encoded, err = e.Mask().Append(nil, encoded); err != nil {
		return err
	}
	return to.Unmarshal(encoded)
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
