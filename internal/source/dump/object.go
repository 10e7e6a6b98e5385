package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1" // It behaves as encoding/json does, and skips fields much faster.
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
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
		NodeInfo    present `json:"nodeInfo"`
		Conditions  present `json:"conditions"`
		Phase       present `json:"phase"`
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
	return h.Metadata.CreationTimestamp == "" && h.Spec.NodeName == "" && !bool(h.Status.Conditions || h.Status.Phase)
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
	case bool(h.Status.Allocatable || h.Status.NodeInfo):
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
	s.related.noteNamespace(h, kind)
	switch {
	case kind == "Status":
		return fmt.Errorf("this is an error from the API server: %s", h.Message)
	case kind == "Table":
		return errTable
	case bool(h.Items) && strings.HasSuffix(kind, "List"):
		return errors.New("a list within a list is not supported")
	}
	if err := s.show(raw, h, kind, deleted); err != nil || s.visitsOnly {
		s.file.objects++
		return err
	}
	switch {
	case isPodOrNode(kind) && h.Metadata.Name == "":
		return fmt.Errorf("the %s that starts here has no name", kind)
	case len(s.pods)+len(s.nodes)+s.model.stored+s.related.stored >= maxKept:
		return errTooMany
	case kind == "Pod" && s.file.isMember && h.isManifest(): // Bundles have those of static pods, which would pass for pods that wait.
		s.file.podManifests++
		s.unapplied++
	case kind == "Pod":
		err = s.addPod(raw, h, deleted)
	case kind == "Node":
		err = s.addNode(raw, h, deleted)
	case kind == "":
		s.file.kindless++
		return nil
	default:
		s.related.add(raw, h, kind, deleted)
		err = s.model.addOther(raw, h, kind, deleted)
	}
	s.file.objects++
	return err
}

func (s *Reader) addPod(raw []byte, h header, deleted bool) error {
	s.sawPods = true
	name := types.NamespacedName{Namespace: cmp.Or(h.Metadata.Namespace, metav1.NamespaceDefault), Name: h.Metadata.Name}
	delete(s.pods, name)
	named := slices.Contains(s.named, name.Name)
	switch {
	case deleted:
		s.model.apply(fit.Pods, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}, deleted)
		return nil
	case h.Spec.NodeName == "":
	case s.model.wants(fit.Pods):
		s.model.stored++
	case !named:
		return nil
	}
	var pod v1.Pod
	if err := json.Unmarshal(raw, &pod); err != nil {
		return fmt.Errorf("pod %s: %w", name, err)
	}
	pod.Namespace = name.Namespace
	s.model.apply(fit.Pods, &pod, deleted)
	if named || conditions.StateOf(&pod) != conditions.None {
		s.pods[name] = s.trimmer.Trim(&pod)
	}
	return nil
}

func (s *Reader) addNode(raw []byte, h header, deleted bool) error {
	if deleted {
		delete(s.nodes, h.Metadata.Name)
		s.model.apply(fit.Nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Metadata.Name}}, deleted)
		return nil
	}
	var node v1.Node
	if err := json.Unmarshal(raw, &node); err != nil {
		return fmt.Errorf("node %s: %w", h.Metadata.Name, err)
	}
	s.nodes[node.Name] = trim.Node(&node)
	s.model.apply(fit.Nodes, s.nodes[node.Name], deleted)
	s.model.implied.Insert(impliedBy(&node)...) // Trimming drops what shows a kubelet.
	return nil
}
