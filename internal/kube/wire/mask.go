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
// Go field names, as in "Spec.Containers.Name". A path that T lacks is passed over,
// so one mask serves several versions of k8s.io/api.
func Keep[T any](paths ...string) *Mask { return newMask(reflect.TypeFor[T](), paths, true) }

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

// HasSeveralFields reports whether a well-formed message has more than one field.
func HasSeveralFields(message []byte) bool {
	_, _, length := protowire.ConsumeField(message)
	return length < len(message)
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
	for _, path := range paths {
		m := root
		for _, number := range fieldNumbers(t, path) {
			for len(m.named) <= number {
				m.named = append(m.named, nil)
			}
			if m.named[number] == nil {
				m.named[number] = &Mask{keepsNamed: keep}
			}
			m = m.named[number]
		}
	}
	return root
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
// loses all of its fields goes too.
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
	if len(out) == start || (m.wanted != nil && !m.wanted(out[start:])) {
		return out[:start], nil
	}
	var buffer [20]byte
	header := protowire.AppendVarint(append(buffer[:0], field[:tagLength]...), uint64(len(out)-start))
	return slices.Insert(out, start, header...), nil
}
