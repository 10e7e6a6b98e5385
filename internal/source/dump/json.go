package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what the API server's own decoder does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// jsonReader takes a stream of JSON apart, so that a List is never in memory as a whole.
type jsonReader struct {
	into *Reader
	text *text
	// items counts the items of the object that is being read, and rest has its other fields.
	items int
	rest  topFields
}

type topFields struct {
	Kind   string         `json:"kind"`
	Items  *jsonReader    `json:"items,omitzero"`
	Others jsontext.Value `json:",embed"` //nolint:staticcheck // It knows only the tags of encoding/json.
}

// readJSON reads objects and arrays, one after another, until source ends. t tells the line.
func (s *Reader) readJSON(t *text, source io.Reader) (err error) {
	r, in := &jsonReader{into: s, text: t}, jsontext.NewDecoder(source, lenient)
	for err == nil {
		if in.PeekKind() != '[' {
			err = r.readObject(in, "")
			continue
		}
		if err = readArray(in, func() error { return r.readObject(in, s.file.itemKind) }); err == nil {
			s.addArray()
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w: %w", errBadJSON, syntax.Err)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return atLine(t.line, cmp.Or(t.failure, err))
}

func readArray(in *jsontext.Decoder, readElement func() error) error {
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != ']' {
		err = readElement()
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}

// readObject reads one object, which may be a List.
func (r *jsonReader) readObject(in *jsontext.Decoder, kindOfList string) error {
	if in.PeekKind() != '{' {
		return r.readItem(in, kindOfList)
	}
	line := r.text.startObject()
	r.items, r.rest = noItems, topFields{Items: r}
	if err := json.UnmarshalDecode(in, &r.rest); err != nil {
		return err
	}
	r.rest.Items = nil
	raw, err := json.Marshal(r.rest, lenient)
	if err = cmp.Or(err, checkDepth(raw)); err == nil {
		err = r.into.addTop(raw, kindOfList, r.items)
	}
	return atLine(line, err)
}

// UnmarshalJSONFrom is called for the items of a List, and takes them in one at a time.
func (r *jsonReader) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '[' {
		return in.SkipValue()
	}
	r.items = 0
	return readArray(in, func() error {
		r.items++
		return r.readItem(in, r.into.file.kindOfItems(r.rest.Kind))
	})
}

func (r *jsonReader) readItem(in *jsontext.Decoder, kindOfList string) error {
	line := r.text.startObject()
	raw, err := in.ReadValue()
	if err != nil {
		return err
	}
	if err = checkDepth(raw); err == nil {
		err = r.into.add(raw, kindOfList)
	}
	return atLine(line, err)
}

// checkDepth is given valid JSON. Most objects have too few brackets with anything in them to need a closer look.
func checkDepth(raw []byte) error {
	if bytes.Count(raw, []byte("{"))-bytes.Count(raw, []byte("{}"))+bytes.Count(raw, []byte("[")) < maxDepth {
		return nil
	}
	for in := jsontext.NewDecoder(bytes.NewBuffer(raw), lenient); in.StackDepth() <= maxDepth; {
		if _, err := in.ReadToken(); errors.Is(err, io.EOF) {
			return nil
		}
	}
	return errTooDeep
}
