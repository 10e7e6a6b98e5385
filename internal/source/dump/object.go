package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	json "github.com/go-json-experiment/json/v1" // It behaves as encoding/json does, and skips fields much faster.
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// present notes that a field is there, without decoding it.
type present bool

func (p *present) UnmarshalJSON([]byte) error { *p = true; return nil }

// header is enough of any object to tell whether the rest is wanted.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		// A manifest has no time, or null.
		CreationTimestamp string `json:"creationTimestamp"`
	} `json:"metadata"`
	Spec struct {
		NodeName   string  `json:"nodeName"`
		Containers present `json:"containers"`
	} `json:"spec"`
	Status struct {
		Allocatable present `json:"allocatable"`
		NodeInfo    *struct {
			KubeletVersion string `json:"kubeletVersion"`
		} `json:"nodeInfo"`
		Conditions present `json:"conditions"`
		Phase      present `json:"phase"`
		// These are of workloads.
		ReadyReplicas      int `json:"readyReplicas"`
		Replicas           int `json:"replicas"`
		ObservedGeneration int `json:"observedGeneration"`
		NumberReady        int `json:"numberReady"`
	} `json:"status"`
	Items     present `json:"items"`
	Message   string  `json:"message"`   // Of an API error.
	Regarding present `json:"regarding"` // Of an Event of events.k8s.io.
	// A watch event wraps its object.
	Type   watch.EventType `json:"type"`
	Object json.RawMessage `json:"object"`
}

// parseHeader tolerates fields of other types, which other kinds may have.
func parseHeader(raw []byte) (header, error) {
	var h header
	err := json.Unmarshal(raw, &h)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !isMismatch:
		return h, err
	case mismatch.Field != "":
		return h, nil
	case mismatch.Value == "string":
		return h, fmt.Errorf("%w: this is text, and neither JSON nor YAML objects", errNotAnObject)
	default:
		return h, fmt.Errorf("%w, but a value of the type %s", errNotAnObject, mismatch.Value)
	}
}

// isManifest reports whether an object lacks all that an API server and the controllers would have added.
func (h header) isManifest() bool {
	hasStatus := bool(h.Status.Conditions || h.Status.Phase) || h.Status.Replicas+h.Status.ObservedGeneration+h.Status.NumberReady > 0
	return h.Metadata.CreationTimestamp == "" && h.Spec.NodeName == "" && !hasStatus
}

func isPodOrNode(kind string) bool { return kind == "Pod" || kind == "Node" }

// kind returns the object's kind. The items of a raw API reply have none, so it
// then comes from their list or, failing that, from their shape.
func (h header) kind(fromList string) string {
	kind := cmp.Or(h.Kind, fromList)
	for _, wanted := range []string{"Pod", "Node"} {
		if strings.EqualFold(kind, wanted) { // As typed by hand.
			kind = wanted
		}
	}
	switch {
	case strings.Contains(h.APIVersion, "/") && isPodOrNode(kind):
		return h.APIVersion + " " + kind // A custom resource of the same name.
	case kind != "":
		return kind
	case bool(h.Spec.Containers):
		return "Pod"
	case bool(h.Status.Allocatable), h.Status.NodeInfo != nil:
		return "Node"
	default:
		return ""
	}
}

// add takes in one object or watch event.
func (s *Reader) add(raw []byte, kindOfList string) error {
	h, err := parseHeader(raw)
	deleted := false
	if err == nil && h.Type != "" && h.Object != nil && (h.Kind == "" || h.Kind == "WatchEvent") {
		if h.Type == watch.Bookmark {
			return nil
		}
		raw, deleted = h.Object, h.Type == watch.Deleted
		h, err = parseHeader(raw)
	}
	if err != nil {
		return err
	}

	kind := h.kind(kindOfList)
	s.file.kinds.Insert(kind)
	s.namespaces.noteObject(h, kind)
	switch {
	case kind == "Status":
		return fmt.Errorf("%w: the API server said: %s", errFromServer, h.Message)
	case kind == "Table":
		return errTable
	case bool(h.Items) && strings.HasSuffix(kind, "List"):
		return errors.New("a list within a list is not supported")
	}

	if kind == "" && !s.visitsOnly() {
		s.file.kindless++
		return nil
	}
	s.file.objects++
	switch {
	case kind == "":
		return errNoKind
	case s.visitsOnly() && deleted:
		return nil
	case s.visitsOnly():
		return s.visit(Object{kind, raw})
	case isPodOrNode(kind) && h.Metadata.Name == "":
		return fmt.Errorf("the %s that starts here has no name", kind)
	case len(s.pods)+s.kept >= maxKept:
		return errTooMany
	}

	if h.isManifest() && !deleted && bytes.Contains(raw, []byte(`"containers"`)) && kind != "CustomResourceDefinition" {
		s.file.hasManifests = true
	}
	switch entry := entryOf(h, kind); {
	case entry == nil:
		return nil
	case entry.Kind != catalog.Pods:
		return s.keep(entry, raw, h, deleted)
	case s.file.isMember && h.isManifest(): // Bundles have those of static pods, which would pass for pods that wait.
		s.file.podManifests++
		return nil
	default:
		return s.keepPod(raw, h, deleted)
	}
}

// entryOf returns nil for a kind that is never read.
func entryOf(h header, kind string) *catalog.Entry {
	if kind == "Event" && strings.HasPrefix(h.APIVersion, eventsv1.GroupName+"/") {
		return catalog.Events.Entry()
	}
	return catalog.Find(h.APIVersion, kind)
}
