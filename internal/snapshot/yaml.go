package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// batchBytes is how much of a YAML list is parsed at a time. Parsing takes many
// times the size of the text. An alias cannot reach into an earlier batch.
const batchBytes = 1 << 20

var (
	errTable    = errors.New("this is kubectl's table or describe output, which lacks the conditions")
	tableOutput = regexp.MustCompile(`^(?:(?:NAMESPACE|NAME|EVENT)\s+[A-Z]|Name:\s{2,}\S|No resources found)`)
	yamlLine    = regexp.MustCompile(`line (\d+): `)
)

// document gathers the lines of one YAML document.
type document struct {
	text      []byte
	firstLine int
	firstKey  string
	// While within a top-level "items:", itemsAt is where its entries start in
	// text, and itemPrefix, once known, is what starts each.
	itemsAt    int
	itemPrefix []byte
	// flushed counts the lines that have left text in batches.
	flushed int
}

// readYAML reads documents until the input ends.
func (s *Snapshot) readYAML(sc *scanner) error {
	doc := document{firstLine: sc.line}
	for {
		if sc.startsWith(logsStart) {
			if err := s.endDocument(sc, &doc); err != nil {
				return err
			}
			if err := sc.skipLogs(); err != nil {
				return err
			}
			doc.firstLine = sc.line
			continue
		}
		number := sc.line
		line, err := sc.readLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := s.takeLine(sc, &doc, bytes.TrimPrefix(line, []byte(byteOrderMark)), number); err != nil {
			return err
		}
		if err != nil {
			return s.endDocument(sc, &doc)
		}
	}
}

func (s *Snapshot) takeLine(sc *scanner, doc *document, line []byte, number int) error {
	content := bytes.TrimSpace(line)
	key := topLevelKey(line)
	isMarker := (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) && (len(content) == 3 || line[3] == ' ')
	switch {
	case doc.firstKey == "" && tableOutput.Match(line):
		return sc.at(number, errTable)
	case bytes.IndexByte(content, '\r') >= 0: // YAML would see more lines, and perhaps documents, than we do.
		return sc.at(number, errors.New("lines end in a carriage return alone"))
	case isMarker, key != "" && key == doc.firstKey: // A repeated key means that files were joined.
		if err := s.endDocument(sc, doc); err != nil {
			return err
		}
		if doc.firstLine = number; isMarker {
			line = bytes.TrimLeft(line[3:], " ")
		}
	case bytes.HasPrefix(line, []byte("%")): // A directive.
		line = []byte("\n")
	case doc.itemsAt > 0 && doc.itemPrefix == nil && bytes.HasPrefix(content, []byte("-")):
		doc.itemPrefix = slices.Clone(line[:bytes.IndexByte(line, '-')+1])
	case doc.itemPrefix != nil && bytes.HasPrefix(line, doc.itemPrefix) && len(doc.text)-doc.itemsAt > batchBytes:
		if _, err := s.parseYAML(sc, doc); err != nil {
			return err
		}
		doc.flushed += bytes.Count(doc.text[doc.itemsAt:], []byte("\n"))
		doc.text = doc.text[:doc.itemsAt]
	}
	if doc.text = append(doc.text, line...); len(doc.text) > maxObjectBytes {
		return sc.at(doc.firstLine+doc.flushed, errTooLarge)
	}
	if key != "" {
		if doc.firstKey == "" {
			doc.firstKey = key
		}
		if doc.itemsAt, doc.itemPrefix = 0, nil; string(content) == "items:" {
			doc.itemsAt = len(doc.text)
		}
	}
	return nil
}

func topLevelKey(line []byte) string {
	if len(line) == 0 || line[0] < 'A' || line[0] > 'z' || line[0] == '[' {
		return ""
	}
	key, _, found := bytes.Cut(line, []byte(":"))
	if !found {
		return ""
	}
	return string(key)
}

func (s *Snapshot) endDocument(sc *scanner, doc *document) error {
	defer func() { *doc = document{} }()
	converted, err := s.parseYAML(sc, doc)
	if converted != nil && looksCutOff(converted, bytes.HasSuffix(doc.text, []byte("\n"))) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// parseYAML takes in what doc holds now, and returns it as JSON.
func (s *Snapshot) parseYAML(sc *scanner, doc *document) ([]byte, error) {
	start := doc.firstLine + doc.flushed
	if err := checkAliases(doc.text); err != nil {
		return nil, sc.at(start, err)
	}
	converted, err := yaml.YAMLToJSON(doc.text)
	if err != nil {
		text := strings.TrimPrefix(err.Error(), "yaml: ")
		if match := yamlLine.FindStringSubmatch(text); match != nil {
			offset, _ := strconv.Atoi(match[1])
			start, text = start+offset-1, strings.Replace(text, match[0], "", 1)
		}
		return nil, sc.at(start, fmt.Errorf("bad or cut-off YAML: %s", text))
	}
	switch converted[0] {
	case 'n': // Only comments.
		return nil, nil
	case '{', '[':
		return converted, sc.at(start, s.readJSON(&scanner{in: bufio.NewReader(bytes.NewReader(converted))}))
	default:
		return nil, sc.at(start, errors.New("this is text, and neither JSON nor YAML objects"))
	}
}
