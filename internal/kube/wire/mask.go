// Package wire works on the API server's protobuf encoding, so that a list can be
// decoded as it arrives, and without the fields that nobody reads.
package wire

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Mask selects fields of one type of message. It is safe for concurrent use.
type Mask struct {
	// named is by field number. A field that is named as a whole has an empty Mask.
	named []*Mask
	// keepsNamed says whether the named fields stay and the others go, or the reverse.
	keepsNamed bool
	// wanted, if set, judges an inner message once it has been masked.
	wanted func(message []byte) bool
}

// Keep returns a mask that leaves only some fields of the API type T. Each path is
// Go field names, as in "Spec.Containers.Name". It may end in one key of a map, as in
// "ObjectMeta.Annotations[example.com/key]". A path that T lacks is passed over,
// so one mask serves several versions of k8s.io/api.
func Keep[T any](paths ...string) *Mask { return KeepOf(reflect.TypeFor[T](), paths...) }

// KeepOf is [Keep] for a type that is known only at run time.
func KeepOf(t reflect.Type, paths ...string) *Mask { return newMask(t, paths, true) }

// CutKey separates a path from the key of a map that it may end in.
func CutKey(path string) (fields, key string) {
	fields, key, _ = strings.Cut(strings.TrimSuffix(path, "]"), "[")
	return fields, key
}

// Drop is like [Keep], but leaves all other fields.
func Drop[T any](paths ...string) *Mask { return newMask(reflect.TypeFor[T](), paths, false) }

// Where makes m drop each message at path that wanted refuses, and returns m. The
// mask must name fields within path.
func Where[T any](m *Mask, path string, wanted func(message []byte) bool) *Mask {
	inner := m
	for _, number := range fieldNumbers(reflect.TypeFor[T](), path) {
		inner = inner.named[number]
	}
	inner.wanted = wanted
	return m
}

// HasSeveralFields reports whether a well-formed message has more than its first field and an empty one.
func HasSeveralFields(message []byte) bool {
	const emptyField = 2
	_, _, length := protowire.ConsumeField(message)
	return length+emptyField < len(message)
}

// Under returns paths with a common start put before each.
func Under(start string, paths ...string) []string {
	joined := make([]string, len(paths))
	for i, path := range paths {
		joined[i] = start + "." + path
	}
	return joined
}

func newMask(t reflect.Type, paths []string, keep bool) *Mask {
	root := &Mask{keepsNamed: keep}
	for _, path := range Outermost(paths) {
		m := root
		fields, key := CutKey(path)
		numbers := fieldNumbers(t, fields)
		for _, number := range numbers {
			for len(m.named) <= number {
				m.named = append(m.named, nil)
			}
			if m.named[number] == nil {
				m.named[number] = &Mask{keepsNamed: keep}
			}
			m = m.named[number]
		}
		if key != "" && numbers != nil {
			m.keepEntry(key)
		}
	}
	return root
}

// Outermost returns paths in order, without those that repeat another or lie within one.
func Outermost(paths []string) (outermost []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		covers := func(outer string) bool {
			return path == outer || strings.HasPrefix(path, outer+".") || strings.HasPrefix(path, outer+"[")
		}
		if !slices.ContainsFunc(outermost, covers) {
			outermost = append(outermost, path)
		}
	}
	return outermost
}

// A map is a repeated message of these two fields.
const (
	mapKeyField   = 1
	mapValueField = 2
)

// keepEntry makes the mask of a map leave one more of its keys.
func (m *Mask) keepEntry(key string) {
	isEarlierKey := m.wanted
	m.named = []*Mask{mapKeyField: {}, mapValueField: {}}
	m.wanted = func(entry []byte) bool {
		found, _ := field(entry, mapKeyField)
		return string(found) == key || (isEarlierKey != nil && isEarlierKey(entry))
	}
}

// fieldNumbers reads the numbers along path from tags such as `protobuf:"bytes,2,opt"`.
func fieldNumbers(t reflect.Type, path string) (numbers []int) {
	for name := range strings.SplitSeq(path, ".") {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		field, _ := t.FieldByName(name)
		tag := strings.Split(field.Tag.Get("protobuf"), ",")
		if len(field.Index) != 1 || len(tag) < 2 { // It is absent, or belongs to an embedded struct.
			return nil
		}
		number, _ := strconv.Atoi(tag[1])
		numbers, t = append(numbers, number), field.Type
	}
	return numbers
}

// Append appends to out the fields of message that m leaves. An inner message that
// loses all of its fields goes too. One that had none stays, since its presence may mean something.
func (m *Mask) Append(out, message []byte) ([]byte, error) {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		field := message[:length]
		message = message[length:]

		var inner *Mask
		if int(number) < len(m.named) {
			inner = m.named[number]
		}
		switch {
		case inner != nil && len(inner.named) > 0 && kind == protowire.BytesType:
			var err error
			if out, err = inner.appendField(out, field); err != nil {
				return nil, err
			}
		case (inner != nil) == m.keepsNamed:
			out = append(out, field...)
		}
	}
	return out, nil
}

// appendField masks the message within a well-formed field, whose length then changes.
func (m *Mask) appendField(out, field []byte) ([]byte, error) {
	_, _, tagLength := protowire.ConsumeTag(field)
	message, _ := protowire.ConsumeBytes(field[tagLength:])
	start := len(out)
	out, err := m.Append(out, message)
	if err != nil {
		return nil, err
	}
	if (len(out) == start && len(message) > 0) || (m.wanted != nil && !m.wanted(out[start:])) {
		return out[:start], nil
	}
	var buffer [20]byte
	header := protowire.AppendVarint(append(buffer[:0], field[:tagLength]...), uint64(len(out)-start))
	return slices.Insert(out, start, header...), nil
}
