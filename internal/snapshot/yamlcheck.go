package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	yamlnode "sigs.k8s.io/yaml/goyaml.v3" // The only way to see aliases before they expand, short of another module.
)

// looksCutOff tells whether a YAML document, given as JSON, lacks its end. Most
// cuts leave valid YAML, but kubectl sorts keys, so a list ends with its kind and
// a pod with its status.
func looksCutOff(converted []byte, endsWithNewline bool) bool {
	var doc struct {
		APIVersion present `json:"apiVersion"`
		Kind       string  `json:"kind"`
		Items      present `json:"items"`
		Object     present `json:"object"`
		Type       present `json:"type"`
		Metadata   struct {
			Name              string `json:"name"`
			CreationTimestamp string `json:"creationTimestamp"`
		} `json:"metadata"`
		Status struct {
			Phase      string `json:"phase"`
			Conditions []struct {
				Type string `json:"type"`
			} `json:"conditions"`
		} `json:"status"`
	}
	if json.Unmarshal(converted, &doc) != nil {
		return false
	}
	fromServer := doc.Metadata.CreationTimestamp != ""
	switch {
	case bool(doc.Items):
		return bool(doc.APIVersion) && !strings.HasSuffix(doc.Kind, "List")
	case bool(doc.Object):
		return !bool(doc.Type)
	case doc.Kind == "Pod":
		conditions := doc.Status.Conditions
		whole := len(conditions) > 0 && conditions[len(conditions)-1].Type != "" && endsWithNewline
		return fromServer && doc.Status.Phase == "" && !whole
	default:
		return bool(doc.APIVersion) && (doc.Kind == "" || (!endsWithNewline && doc.Metadata.Name == ""))
	}
}

// checkAliases refuses YAML whose aliases expand beyond the limit on size.
func checkAliases(text []byte) error {
	if bytes.IndexByte(text, '&') < 0 || bytes.IndexByte(text, '*') < 0 {
		return nil
	}
	var root node
	if err := yamlnode.Unmarshal(text, &root); err != nil {
		return fmt.Errorf("bad or cut-off YAML: %w", err)
	}
	if (sizes{}).of(&root) > maxObjectBytes {
		return fmt.Errorf("YAML aliases expand beyond the limit of %d MiB", maxObjectBytes>>20)
	}
	return nil
}

type node = yamlnode.Node

// sizes remembers the expanded size of each anchor.
type sizes map[*node]int

func (known sizes) of(n *node) int {
	const overhead, tooMuch = 8, maxObjectBytes + 1
	if n.Alias != nil {
		n = n.Alias
	}
	if size, seen := known[n]; seen {
		return size
	}
	if n.Anchor != "" {
		known[n] = tooMuch // An anchor that contains itself has no end.
	}
	size := overhead + len(n.Value)
	for _, child := range n.Content {
		size = min(size+known.of(child), tooMuch)
	}
	if n.Anchor != "" {
		known[n] = size
	}
	return size
}
