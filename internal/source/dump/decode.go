package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// asTheAPIServer decodes as encoding/json does, but says where an error is, and refuses an amount that would take hours to parse.
var asTheAPIServer = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv1.ReportErrorsWithLegacySemantics(false),
	json.WithUnmarshalers(json.UnmarshalFunc(func(raw []byte, amount *resource.Quantity) (err error) {
		if text := string(bytes.TrimSpace(bytes.Trim(raw, `"`))); text != "null" {
			*amount, err = units.Parse(text)
		}
		return err
	})),
)

// Unmarshal decodes an object from JSON. Its error names the field and the value.
func Unmarshal(raw []byte, into runtime.Object) error {
	err := json.Unmarshal(raw, into, asTheAPIServer)
	bad, isAboutAField := errors.AsType[*json.SemanticError](err)
	if !isAboutAField {
		return err
	}
	const longest = 60
	path := slices.Collect(bad.JSONPointer.Tokens())
	return fmt.Errorf("%s is %.*s: %w", strings.Join(path, "."), longest, valueAt(raw, path), adviceFor(bad))
}

// adviceFor says what belongs in the field that an error is about.
func adviceFor(bad *json.SemanticError) error {
	switch t := bad.GoType; {
	case t == nil, t == reflect.TypeFor[*resource.Quantity](), t == reflect.TypeFor[resource.Quantity]():
		return cmp.Or(bad.Err, error(bad))
	case strings.HasSuffix(t.String(), "Time"):
		return errors.New("write a time like 2026-01-02T15:04:05Z")
	case strings.HasSuffix(t.String(), "IntOrString"):
		return errors.New("write a whole number or a percentage")
	case t.Kind() == reflect.String:
		return errors.New("write text, in quotes")
	case t.Kind() == reflect.Bool:
		return errors.New("write true or false")
	case t.Kind() == reflect.Int32, t.Kind() == reflect.Int64:
		return fmt.Errorf("write a whole number that fits %d bits", t.Bits())
	case t.Kind() == reflect.Slice:
		return errors.New("write a list")
	default:
		return errors.New("write an object with fields")
	}
}

// valueAt returns the JSON at a path of keys and indexes.
func valueAt(raw jsontext.Value, path []string) jsontext.Value {
	for _, step := range path {
		var members map[string]jsontext.Value
		var elements []jsontext.Value
		if json.Unmarshal(raw, &members, lenient) == nil {
			raw = members[step]
		} else if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(raw, &elements, lenient) == nil && i < len(elements) {
			raw = elements[i]
		}
	}
	return raw
}

// decode returns an Event of either API as the core API has it.
func decode(entry *catalog.Entry, raw []byte, h header) (catalog.Object, error) {
	if entry.Kind == catalog.Events && bool(h.Regarding) {
		event := &eventsv1.Event{}
		err := Unmarshal(raw, event)
		return catalog.AsCoreEvent(event), err
	}
	// In the betas of resource.k8s.io a request has another shape, so a claim is known to exist, but not its classes.
	object := entry.New()
	return object, unmarshalRead(entry, raw, object)
}

// unmarshalRead is like [Unmarshal], but fails only for a field that is read.
func unmarshalRead(entry *catalog.Entry, raw []byte, into catalog.Object) error {
	if Unmarshal(raw, into) == nil {
		return nil
	}
	reflect.ValueOf(into).Elem().SetZero()
	return Unmarshal(prune(raw, entry.JSONPaths()), into)
}

// prune leaves of a value only what lies along some paths of keys. A value of an unexpected shape stays as it is.
func prune(raw jsontext.Value, paths [][]string) jsontext.Value {
	if slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 }) {
		return raw
	}
	var members map[string]jsontext.Value
	var elements []jsontext.Value
	// Values that have just been decoded always encode.
	switch {
	case raw.Kind() == '{' && json.Unmarshal(raw, &members, lenient) == nil:
		for key, member := range members {
			if within := pathsWithin(paths, key); len(within) > 0 {
				members[key] = prune(member, within)
			} else {
				delete(members, key)
			}
		}
		raw, _ = json.Marshal(members, lenient, json.Deterministic(true))
	case raw.Kind() == '[' && json.Unmarshal(raw, &elements, lenient) == nil:
		for i, element := range elements {
			elements[i] = prune(element, paths)
		}
		raw, _ = json.Marshal(elements, lenient)
	}
	return raw
}

func pathsWithin(paths [][]string, key string) (within [][]string) {
	for _, path := range paths {
		if strings.EqualFold(path[0], key) {
			within = append(within, path[1:])
		}
	}
	return within
}
