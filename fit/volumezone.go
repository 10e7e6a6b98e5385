package fit

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
)

func zoneKeys() []string {
	return []string{v1.LabelTopologyZone, v1.LabelTopologyRegion, v1.LabelFailureDomainBetaZone, v1.LabelFailureDomainBetaRegion}
}

// checkVolumeZone applies the zone and region labels of bound volumes, which is how
// they were tied to a place before they had a node affinity. The scheduler does
// not do so for ephemeral volumes.
func checkVolumeZone(q *query) filter {
	var filters []filter
	for _, u := range q.uses {
		if u.Volume == nil || u.Ephemeral {
			continue
		}
		for _, key := range zoneKeys() {
			places := strings.Split(u.Volume.Labels[key], "__")
			for i := range places {
				places[i] = strings.TrimSpace(places[i])
			}
			if !slices.Contains(places, "") { // The label is there, and is well formed.
				filters = append(filters, q.zoneOf(u, key, places))
			}
		}
	}
	return allOf(filters)
}

func (q *query) zoneOf(u podclaims.Use, key string, places []string) filter {
	isThere := askClasses(q.model, nodeset.Traits{Labels: zoneKeys()}, func(node *v1.Node) bool {
		// A node with none of the labels is taken to be in a cluster of one zone.
		zoned := slices.ContainsFunc(zoneKeys(), func(key string) bool { return metav1.HasLabel(node.ObjectMeta, key) })
		return !zoned || slices.Contains(places, node.Labels[zoneKeyOn(node, key)])
	})
	return func(h *host, f *findings) {
		if !isThere.on(h) {
			f.block(unsuited, func() Blocker {
				detail := fmt.Sprintf("the volume is labelled %s=%s%s", key, u.Volume.Labels[key], describeLabel(h.node, zoneKeyOn(h.node, key)))
				return volumeBlocker(u, detail)
			})
		}
	}
}

// zoneKeyOn returns the node's label that stands for a volume's: the same one, or
// failing that the successor of a deprecated one.
func zoneKeyOn(node *v1.Node, key string) string {
	switch {
	case metav1.HasLabel(node.ObjectMeta, key):
		return key
	case key == v1.LabelFailureDomainBetaZone:
		return v1.LabelTopologyZone
	case key == v1.LabelFailureDomainBetaRegion:
		return v1.LabelTopologyRegion
	default:
		return key
	}
}
