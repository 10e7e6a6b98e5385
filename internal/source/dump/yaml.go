package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v2" // kubectl's parser. Its wrapper sigs.k8s.io/yaml drops all after the first document.
)

// batchBytes is how much of a YAML List is parsed at a time. Parsing takes many
// times the size of the text. An alias cannot reach into an earlier batch.
const batchBytes = 1 << 20

var (
	topLevelKey   = regexp.MustCompile(`^(\w+):(?:\s|$)`)
	documentMark  = regexp.MustCompile(`^(?:---(?:\s|$)|%)`)
	noContent     = regexp.MustCompile(`^(?:%[^\r]*|(?:---|\.\.\.)?\s*(?:#[^\r]*)?)\s*$`)
	lineInMessage = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// batch is the lines that are parsed together: a document, or the start of a List with some of its items.
type batch struct {
	text      []byte
	firstLine int
	keys      []string
	// While within a top-level "items:" or sequence, itemsAt is where its entries start in
	// text, and itemPrefix, once known, is what starts each.
	itemsAt    int
	itemPrefix []byte
}

// readYAML cuts the input into batches for the decoder, which holds a whole document in memory.
func (s *Reader) readYAML(t *text) error {
	var b batch
	for {
		startsLine := !t.midLine
		piece, err := t.next()
		if errors.Is(err, io.EOF) {
			return s.decodeYAML(&b, true)
		}
		if err == nil && startsLine {
			err = s.startLine(&b, piece)
		}
		switch {
		case err != nil:
			return atLine(t.line, err)
		case len(b.text) == 0 && noContent.Match(piece):
			continue
		case len(b.text) == 0:
			b.firstLine = t.line
		}
		if b.text = append(b.text, piece...); len(b.text) > maxObjectBytes {
			return atLine(b.firstLine, fmt.Errorf("%w (in YAML, a List counts as one object unless it is in block style)", errTooLarge))
		}
	}
}

// startLine decodes b, if it ends before line.
func (s *Reader) startLine(b *batch, line []byte) (err error) {
	key := string(bytes.TrimRight(topLevelKey.Find(line), ": \t\r\n"))
	switch indented := bytes.TrimLeft(line, " "); {
	case documentMark.Match(line), slices.Contains(b.keys, key): // A key repeats where files were joined.
		err = s.decodeYAML(b, true)
		*b = batch{}
	case (b.itemsAt > 0 || len(b.text) == 0) && b.itemPrefix == nil && bytes.HasPrefix(indented, []byte("-")):
		b.itemPrefix = bytes.Clone(line[:len(line)-len(indented)+1])
	case b.itemPrefix != nil && len(b.text)-b.itemsAt > batchBytes && bytes.HasPrefix(line, b.itemPrefix):
		err = s.decodeYAML(b, false)
		b.firstLine += bytes.Count(b.text[b.itemsAt:], []byte("\n"))
		b.text = b.text[:b.itemsAt]
	}
	if key != "" {
		b.keys, b.itemsAt, b.itemPrefix = append(b.keys, key), 0, nil
	}
	if key == "items" {
		b.itemsAt = len(b.text) + len(line)
	}
	return err
}

// decodeYAML takes in b. Unless isWhole, more items of its List are to come.
func (s *Reader) decodeYAML(b *batch, isWhole bool) error {
	converted, err := yamlToJSON(b.text)
	if err != nil {
		return b.locate(err)
	}
	h, _ := parseHeader(converted) // A sequence has none.
	if isWhole && looksCutOff(h, converted, bytes.HasSuffix(b.text, []byte("\n"))) {
		return atLine(b.firstLine, fmt.Errorf("%w: the object that starts here lacks what kubectl writes last", errCutOff))
	}
	if h.Items { // In the order of keys, they come before their kind.
		defer func(kind string) { s.file.itemKind = kind }(s.file.itemKind)
		s.file.itemKind = s.file.kindOfItems(h.Kind)
	}
	return s.readJSON(&text{line: b.firstLine}, bytes.NewBuffer(converted))
}

// locate turns the decoder's line, which counts from the start of b, into the input's.
func (b *batch) locate(err error) error {
	match := lineInMessage.FindStringSubmatch(err.Error())
	if match == nil {
		return atLine(b.firstLine, err)
	}
	line, _ := strconv.Atoi(match[1])
	return atLine(b.firstLine+max(0, line-1), fmt.Errorf("%w: %s", errBadYAML, err.Error()[len(match[0]):]))
}

// yamlToJSON converts each document that is not empty.
func yamlToJSON(text []byte) (converted boundedBuffer, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
		var d document
		if err = decoder.Decode(&d); err == nil && d.value != nil {
			err = json.MarshalWrite(&converted, d.value, lenient, json.Deterministic(true), withStringKeys)
		}
	}
	switch {
	case errors.Is(err, errTooLarge):
		return nil, fmt.Errorf("%w, once its YAML aliases are expanded", errTooLarge)
	case errors.Is(err, io.EOF):
		return converted, nil
	default:
		return nil, err
	}
}

// withStringKeys is needed because a key in YAML may be a number or a boolean.
var withStringKeys = json.WithMarshalers(json.MarshalToFunc(func(to *jsontext.Encoder, mapping map[any]any) error {
	byName := make(map[string]any, len(mapping))
	for key, value := range mapping {
		byName[fmt.Sprint(key)] = value
	}
	return json.MarshalEncode(to, byName)
}))

// document refuses two objects in one mapping, of which the decoder would keep only the last.
type document struct{ value any }

func (d *document) UnmarshalYAML(unmarshal func(any) error) error {
	var seen struct{ Kind, Items occurrences }
	_ = unmarshal(&seen) // A sequence has no keys, and any other error comes again below.
	if seen.Kind > 1 || seen.Items > 1 {
		return errors.New(`the document that starts here has several objects, with no "---" between them`)
	}
	return unmarshal(&d.value)
}

type occurrences int

func (o *occurrences) UnmarshalYAML(func(any) error) error {
	*o++
	return nil
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if *b = append(*b, p...); len(*b) > maxObjectBytes {
		return 0, errTooLarge
	}
	return len(p), nil
}
