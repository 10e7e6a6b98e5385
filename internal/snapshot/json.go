package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// readJSON reads objects and arrays, one after another, until the input ends.
func (s *Snapshot) readJSON(sc *scanner) error {
	for {
		b, err := sc.peek()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case b == '{':
			err = s.readTop(sc)
		case b == '[':
			err = s.readArray(sc)
		case sc.startsWith(logsStart):
			err = sc.skipLogs()
		case sc.startsWith(byteOrderMark): // Files were joined.
			_, err = sc.in.Discard(len(byteOrderMark))
		default:
			err = fmt.Errorf("bad JSON: found %q where an object belongs", b)
		}
		if err != nil {
			return err
		}
	}
}

// readArray reads a bare array, whose elements may be lists in their turn.
func (s *Snapshot) readArray(sc *scanner) error {
	empty := true
	err := sc.each('[', ']', func() error {
		empty = false
		return s.readTop(sc)
	})
	if err == nil && empty {
		s.objects, s.sawPods = s.objects+1, true
	}
	return err
}

// readTop reads one object. If it is a list, its items are read one at a time.
func (s *Snapshot) readTop(sc *scanner) error {
	var kind string
	var isList bool
	var item []byte
	rest, items, startLine := []byte{'{'}, 0, sc.line
	err := sc.each('{', '}', func() error {
		var key string
		raw, err := sc.value(nil)
		if err != nil {
			return err
		}
		if err := cmp.Or(sc.expect(':'), unmarshal(raw, &key)); err != nil {
			return err
		}
		if next, _ := sc.peek(); key == "items" && next == '[' {
			isList = true
			return sc.each('[', ']', func() error {
				if _, err := sc.peek(); err != nil {
					return cutOff(err)
				}
				line := sc.line
				if item, err = sc.value(item[:0]); err != nil {
					return err
				}
				items++
				return sc.at(line, s.add(item, strings.TrimSuffix(kind, "List")))
			})
		}
		if len(rest) > 1 {
			rest = append(rest, ',')
		}
		rest = append(append(rest, raw...), ':')
		start := len(rest)
		if rest, err = sc.value(rest); err != nil {
			return err
		}
		if len(rest) > maxObjectBytes {
			return errTooLarge
		}
		if key == "kind" {
			return unmarshal(rest[start:], &kind)
		}
		return nil
	})
	if err != nil {
		return err
	}
	rest = append(rest, '}')
	if !isList && !strings.HasSuffix(kind, "List") {
		return sc.at(startLine, s.add(rest, ""))
	}
	s.objects++
	s.sawPods = s.sawPods || (items == 0 && (kind == "List" || kind == "PodList"))
	h, err := parseHeader(rest)
	if items == 0 {
		s.model.addEmptyList(h)
	}
	return sc.at(startLine, err)
}

// at makes an error point at the line where its object began.
func (sc *scanner) at(line int, err error) error {
	if err != nil {
		sc.line = line
	}
	return err
}

func unmarshal[T string | header](raw []byte, into *T) error {
	if err := json.Unmarshal(raw, into); err != nil {
		return fmt.Errorf("bad JSON in the value that starts here: %w", err)
	}
	return nil
}
