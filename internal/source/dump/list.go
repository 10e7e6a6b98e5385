package dump

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

// noItems is the count of items of an object that has no such array.
const noItems = -1

// addTop takes in an object that is no item of a List. If it is a List, its items have been taken in, and raw lacks them.
func (s *Reader) addTop(raw []byte, kindOfList string, items int) error {
	h, err := parseHeader(raw)
	switch isList := strings.HasSuffix(h.Kind, "List"); {
	case err != nil:
		return err
	case items == noItems && h.APIVersion != "" && h.kind(kindOfList) == "" && h.Object == nil:
		return errNoKind
	case !isList && (items == noItems || h.Kind != ""):
		return s.add(raw, kindOfList)
	}
	var list struct{ Metadata metav1.ListMeta }
	_ = json.Unmarshal(raw, &list) // Without it, the List counts as a whole one.
	s.file.objects++
	if err := s.addSummary(raw); err != nil {
		return err
	}
	if items <= 0 {
		s.addEmptyList(h.APIVersion, strings.TrimSuffix(h.Kind, "List"))
	}
	if s.file.listItems += max(items, 0); h.Kind != "" || list.Metadata.Continue != "" {
		s.namespaces.noteList(h.Kind, s.file.listItems)
		s.pages.add(cmp.Or(strings.TrimSuffix(h.Kind, "List"), "Pod"), list.Metadata, s.file.listItems, s.file.path)
		s.file.listItems = 0
	}
	return nil
}

// addArray follows the elements of a bare array. If the file has had none, it shows that there
// are no pods, or none of the kind that its path names. Among other files, only the path can tell.
func (s *Reader) addArray() {
	if len(s.file.kinds) == 0 && (s.file.itemKind != "" || !s.file.isMember) {
		s.file.objects++
		s.addEmptyList("", s.file.itemKind)
	}
}

// addEmptyList takes in a list with no items. A raw API reply does name their kind.
func (s *Reader) addEmptyList(apiVersion, itemKind string) {
	switch entry := catalog.Find(apiVersion, itemKind); {
	case itemKind == "", itemKind == "Pod":
		s.coverage.sawPods = true
	case entry != nil:
		s.coverage.seen.Insert(entry.Kind)
	}
}

// addSummary takes in what a List says of itself, if it is a snapshot.
func (s *Reader) addSummary(list []byte) error {
	summary, err := snapshot.SummaryOf(list)
	if summary != nil {
		s.snapshots = append(s.snapshots, *summary)
	}
	return err
}

// pages follows the API replies that came in pages, to tell whether all of them were given.
type pages map[pagedList]*pageCount

// pagedList identifies a reply. Its pages share their resourceVersion.
type pagedList struct{ kind, resourceVersion string }

type pageCount struct {
	// unfinished is a file with a page that is not the last, if there is one.
	unfinished string
	hasLast    bool
	// items have been read, and the pages say that there are at least wanted.
	items, wanted int
}

func (p pages) add(kind string, position metav1.ListMeta, items int, path string) {
	key := pagedList{kind, position.ResourceVersion}
	if p[key] == nil {
		p[key] = &pageCount{}
	}
	count := p[key]
	count.items += items
	if position.Continue == "" {
		count.hasLast = count.hasLast || position.ResourceVersion != ""
		return
	}
	count.unfinished = cmp.Or(count.unfinished, path)
	if remaining := position.RemainingItemCount; remaining != nil {
		count.wanted = max(count.wanted, items+int(*remaining))
	}
}

// checkPages fails if pages of pods or nodes are missing. For another kind it warns.
func (s *Reader) checkPages() error {
	byKind := func(a, b pagedList) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.resourceVersion, b.resourceVersion))
	}
	for _, list := range slices.SortedFunc(maps.Keys(s.pages), byKind) {
		count := s.pages[list]
		if count.unfinished == "" || (count.hasLast && count.items >= count.wanted) {
			continue
		}
		problem := fmt.Sprintf("%s: this is one page of a longer list (it has metadata.continue), and not all of the others were given", count.unfinished)
		if isPodOrNode(list.kind) {
			return errors.New(problem + saveAgain)
		}
		s.warn(problem, list.kind)
	}
	return nil
}

// looksCutOff tells whether a YAML document, given as JSON, lacks its end. Most
// cuts leave valid YAML, but kubectl sorts keys, so a List ends with its kind and
// a pod with its status.
func looksCutOff(h header, converted []byte, endsWithNewline bool) bool {
	switch {
	case bool(h.Items):
		kindIsWhole := strings.HasSuffix(h.Kind, "List") || (h.Kind != "" && endsWithNewline)
		return h.APIVersion != "" && !kindIsWhole
	case h.Object != nil:
		return h.Type == ""
	case h.Kind == "Pod" && h.Metadata.CreationTimestamp != "":
		var pod struct {
			Status struct {
				Phase      string
				Conditions []struct{ Type string }
			}
		}
		_ = json.Unmarshal(converted, &pod) // A field of another type is reported when the pod is decoded.
		conditions := pod.Status.Conditions
		return pod.Status.Phase == "" && (len(conditions) == 0 || conditions[len(conditions)-1].Type == "" || !endsWithNewline)
	default:
		return h.APIVersion != "" && !endsWithNewline && h.Metadata.Name == ""
	}
}
