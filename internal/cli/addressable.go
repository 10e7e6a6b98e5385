package cli

import (
	"encoding/json"
	"regexp"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
)

// addressable is an item of list's JSON as a path sees it: with its text escaped, and
// with the metadata that kubectl's users reach for.
type addressable struct {
	report.Pod
	Since              string `json:"since"`
	LastTransitionTime string `json:"lastTransitionTime"`
	Metadata           struct {
		Namespace         string            `json:"namespace"`
		Name              string            `json:"name"`
		UID               types.UID         `json:"uid"`
		CreationTimestamp string            `json:"creationTimestamp"`
		Labels            map[string]string `json:"labels"`
	} `json:"metadata"`
}

func newAddressable(item report.Pod, pod *v1.Pod) *addressable {
	asText := func(t metav1.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339)
	}
	a := &addressable{Pod: item, Since: asText(item.Since), LastTransitionTime: asText(item.LastTransitionTime)}
	a.Causes = slices.Clone(a.Causes)
	texts := []*string{&a.Namespace, &a.Name, (*string)(&a.UID), &a.Reason, &a.Message, &a.Workload.Kind, &a.Workload.Name}
	for i := range a.Causes {
		texts = append(texts, &a.Causes[i].Detail)
	}
	for _, text := range texts {
		*text = escape.Line(*text)
	}
	m := &a.Metadata
	m.Namespace, m.Name, m.UID, m.CreationTimestamp, m.Labels = a.Namespace, a.Name, a.UID, asText(pod.CreationTimestamp), pod.Labels
	return a
}

// addressableGroup is the same for explain.
type addressableGroup struct {
	report.Group
	Since    string            `json:"since"`
	Requests map[string]string `json:"requests"`
}

// newAddressableGroup escapes its text by way of its JSON, in which a control character is written with a backslash.
func newAddressableGroup(g report.Group) (*addressableGroup, error) {
	encoded, err := json.Marshal(g)
	if err != nil {
		return nil, err
	}
	// Those backslashes are doubled, so that they are still there when it is decoded.
	escaped := theJSONEscape().ReplaceAllStringFunc(escape.Line(string(encoded)), func(sequence string) string {
		var text string
		_ = json.Unmarshal([]byte(`"`+sequence+`"`), &text) // It is one valid escape.
		quoted, _ := json.Marshal(escape.Line(text))
		return string(quoted[1 : len(quoted)-1])
	})
	a := &addressableGroup{}
	return a, json.Unmarshal([]byte(escaped), a)
}

var theJSONEscape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\(?:u[0-9a-f]{4}|.)`) })
