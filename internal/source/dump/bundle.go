package dump

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// layout is the way in which a tool arranges the files that it saves.
type layout int

const (
	noLayout layout = iota
	// troubleshoot is that of a troubleshoot.sh support bundle.
	troubleshoot
	// mustGather is that of OpenShift's must-gather, and of "oc adm inspect".
	mustGather
)

var (
	troubleshootPath = regexp.MustCompile(`/cluster-resources/(?:custom-resources/.*|([^/.]+?)(-errors)?(?:/([^/]+))?\.json)$`)
	mustGatherPath   = regexp.MustCompile(`/(?:cluster-scoped-resources|namespaces/([^/]+))/([^/]+)/([^/]+?)(?:/[^/]+)?\.yaml$`)
	podsOrNodesPath  = regexp.MustCompile(`(?i)[/_.-](pods|nodes)(?:[/_.-][^/]+)?\.(?:json|jsonl|ndjson|yaml|yml)(?:\.gz)?$`)
)

// place is what a file's path says of its content. Any field may be empty.
type place struct {
	layout          layout
	kind, namespace string
	// isErrorReport is set for the file in which troubleshoot.sh says what it could not list.
	isErrorReport bool
}

// kindInBundle returns the kind only if a known layout vouches for it.
func (at place) kindInBundle() string {
	if at.layout == noLayout {
		return ""
	}
	return at.kind
}

func locate(path string) place {
	path = "/" + filepath.ToSlash(path)
	if match := troubleshootPath.FindStringSubmatch(path); match != nil {
		return place{troubleshoot, kindStoredAs(match[1]), match[3], match[2] != ""}
	}
	if match := mustGatherPath.FindStringSubmatch(path); match != nil {
		at := place{layout: mustGather, namespace: match[1]}
		switch group := match[2]; group {
		case "pods": // Each pod also has a folder of its own, for its logs.
			at.kind = "Pod"
		case "core", "apps", "batch", "storage.k8s.io":
			at.kind = kindStoredAs(match[3])
		}
		return at
	}
	if match := podsOrNodesPath.FindStringSubmatch(path); match != nil {
		return place{kind: kindStoredAs(strings.ToLower(match[1]))}
	}
	return place{}
}

// kindStoredAs returns the kind that a bundle keeps under a name, if it has a bearing on an answer.
func kindStoredAs(name string) string {
	for _, entry := range catalog.Used(catalog.ForModel | catalog.ForExplain | catalog.ForFixes) {
		if strings.ReplaceAll(name, "-", "") == string(entry.Kind) || (entry.ShortName != "" && name == entry.ShortName+"s") {
			return entry.Name()
		}
	}
	return ""
}

func namespacedKinds() (names []string) {
	for _, entry := range catalog.All() {
		if !entry.ClusterScoped {
			names = append(names, entry.Name())
		}
	}
	return names
}

// bundle is what the paths of the inputs have shown.
type bundle struct {
	layout layout
	// files has the kind and namespace of each file, and unlisted the kinds that have an error report.
	files    sets.Set[[2]string]
	unlisted sets.Set[string]
	// emptyNodes is the path of a file of nodes that is empty, as it is when they could not be listed.
	emptyNodes string
}

func newBundle() bundle { return bundle{files: sets.New[[2]string](), unlisted: sets.New[string]()} }

func (b *bundle) add(at place) {
	if at.kindInBundle() != "" {
		b.layout = cmp.Or(b.layout, at.layout)
		b.files.Insert([2]string{at.kind, at.namespace})
	}
}

func (b *bundle) has(kind, namespace string) bool { return b.files.Has([2]string{kind, namespace}) }

func (s *Reader) noteErrorReport(at place, report []byte) {
	const longest = 300
	report = bytes.Join(bytes.Fields(report), []byte(" "))
	if at.kind == "" || slices.Contains([]string{"", "null", "[]", "{}"}, string(report)) {
		return
	}
	s.bundle.unlisted.Insert(at.kind)
	s.warn(fmt.Sprintf("%s says that not every %s could be saved: %.*s", s.file.path, at.kind, longest, report), at.kind)
}

// checkBundle finds what a bundle lacks. The tools write a file for each namespace that they read, even with nothing in it.
func (s *Reader) checkBundle() error {
	b := &s.bundle
	if b.emptyNodes != "" && !b.unlisted.Has("Node") {
		return fmt.Errorf("%s: %w%s", b.emptyNodes, errEmpty, saveAgain)
	}
	if b.layout == noLayout || s.visitsOnly() {
		return nil
	}
	for name := range s.pods {
		if !b.has("PersistentVolumeClaim", name.Namespace) {
			s.coverage.partial.Insert(catalog.PersistentVolumeClaims)
		}
	}
	// Every cluster has kube-public, which nobody picks when they narrow a bundle.
	namespaces := s.namespaces.named.Clone()
	if b.layout == mustGather || s.coverage.seen.Has(catalog.Namespaces) || b.unlisted.Has("Namespace") {
		namespaces.Insert(metav1.NamespacePublic)
	}
	for _, namespace := range sets.List(namespaces) {
		if !b.has("Pod", namespace) {
			problem := fmt.Sprintf("the bundle has the pods of only some namespaces (not of %s, for one), so others may wait or take up room", namespace)
			s.warn(problem, append(namespacedKinds(), "Namespace")...)
			break
		}
	}
	return nil
}
