package dump

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/filetree"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

var (
	// jsonStart tells JSON from YAML in flow style, whose keys have no quotes.
	jsonStart = regexp.MustCompile(`^\s*(?:\[[\s\[]*(?:[\]"]|$)|[\s\[]*\{\s*(?:["}]|$))`)
	// textAbove matches a Markdown fence, or JSON below a prompt or a title.
	textAbove  = regexp.MustCompile("^\\s*```|^\\s*[^\\s#{-](?s:.*)\n\\{\\s*\"(?:apiVersion|kind)\"")
	tableStart = regexp.MustCompile(`^\s*(?:(?:NAMESPACE|NAME|EVENT)\s+[A-Z]|Name:\s{2,}\S|No resources found)`)
)

// file is what is known of the file that is being read.
type file struct {
	path string
	// isMember is set for a file within a folder or an archive.
	isMember bool
	// itemKind is what a bundle's layout says that the file's items are, for those that do not say.
	itemKind string
	// objects counts Kubernetes objects and lists. kindless and podManifests count what was left out.
	objects, kindless, podManifests int
	kinds                           sets.Set[string]
	// hasManifests is set by a pod or a workload that no API server has stored.
	hasManifests bool
	// listItems counts the items of the List that is being read, which in YAML comes in batches.
	listItems int
}

func (f *file) kindOfItems(listKind string) string {
	if kind, isList := strings.CutSuffix(listKind, "List"); isList && kind != "" {
		return kind
	}
	return f.itemKind
}

// ReadPath reads a file, a folder or an archive. Errors give the file and the line.
func (s *Reader) ReadPath(path string) error {
	return s.readInput(path, func(visit filetree.Visit) error { return filetree.Walk(path, visit) })
}

// Read is like [Reader.ReadPath], for an input that is open already.
func (s *Reader) Read(name string, r io.Reader) error {
	return s.readInput(name, func(visit filetree.Visit) error { return filetree.Read(name, r, visit) })
}

func (s *Reader) readInput(name string, walk func(filetree.Visit) error) error {
	var count memberCount
	var manifests []string
	bundleFiles := s.bundle.files.Len()
	err := walk(func(f filetree.File) error {
		s.file = file{path: f.Path, isMember: f.Name != "", kinds: sets.New[string]()}
		var err error
		switch {
		case s.file.isMember:
			err = s.readMember(f, &count)
		case f.Err != nil:
			err = f.Err
		default:
			count.read++
			err = s.readFile(f)
		}
		if err != nil {
			return fmt.Errorf("%s: %w%s", f.Path, err, s.advice(err))
		}
		if s.file.hasManifests {
			manifests = append(manifests, f.Path)
		}
		return nil
	})
	if isBundle := s.bundle.files.Len() > bundleFiles; !isBundle { // Those in a bundle are the cluster's own, as of static pods.
		s.manifests = append(s.manifests, manifests...)
	}
	switch {
	case err != nil:
		return err
	case count.read == 0:
		return fmt.Errorf("%s: found no Kubernetes object in it; %s", name, count.describePassedOver())
	case count.passedOver > 0:
		s.notes = append(s.notes, fmt.Sprintf("%s: read %s, and %s.", name, units.Count(count.read, "file"), count.describePassedOver()))
	}
	return nil
}

func (s *Reader) readFile(f filetree.File) error {
	t := newText(f.Content)
	head, err := t.start()
	if err != nil {
		return err
	}
	return s.readText(t, head)
}

// readText reads t, which starts with head.
func (s *Reader) readText(t *text, head []byte) error {
	firstLine := t.line + 1
	var err error
	switch {
	case unpackingCommand(head) != "":
		return fmt.Errorf("%w: unpack it first, with %s", errPacked, unpackingCommand(head))
	case tableStart.Match(head):
		return atLine(firstLine, errTable)
	case jsonStart.Match(head):
		err = s.readJSON(t, t)
	default:
		err = s.readYAML(t)
	}
	switch isUntouched := len(s.file.kinds) == 0; {
	case err != nil && isUntouched && !strings.HasPrefix(http.DetectContentType(head), "text/"):
		return errNotText
	case err != nil && isUntouched && !jsonStart.Match(head) && textAbove.Match(head):
		return atLine(firstLine, errTextAbove)
	case err != nil:
		return err
	case s.file.objects == 0 && len(bytes.TrimSpace(head)) == 0:
		return atLine(1, errEmpty)
	case s.file.objects == 0:
		return atLine(1, errNoObjects)
	}
	if s.file.kindless > 0 {
		s.warn(fmt.Sprintf("%s: left out %s with no kind", s.file.path, units.Count(s.file.kindless, "object")))
	}
	if s.file.podManifests > 0 {
		s.warn(fmt.Sprintf("%s: left out %s that no cluster has stored", s.file.path, units.Count(s.file.podManifests, "pod")))
	}
	return nil
}

// Finish checks the inputs as a whole, once the last has been read, and marks the kinds that they
// have in full as complete. It returns what the user should be told, a sentence at a time.
func (s *Reader) Finish() (notes []string, err error) {
	if err := cmp.Or(s.checkPages(), s.checkBundle()); err != nil {
		return nil, err
	}
	s.checkNamespaces()
	for _, kind := range s.options.Kinds {
		if s.Gap(kind) == nil {
			s.options.Cluster.MarkComplete(fit.Kind(kind))
		}
	}
	return s.notes, nil
}

// warn notes a problem, after which the inputs are not taken to have all objects of some kinds.
func (s *Reader) warn(problem string, partialKinds ...string) {
	s.notes = append(s.notes, "Warning: "+problem+".")
	for _, name := range partialKinds {
		if entry := catalog.Named(name); entry != nil {
			s.coverage.partial.Insert(entry.Kind)
		}
	}
}
