package fit

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
)

func nodeTermsOf(pv *v1.PersistentVolume) []v1.NodeSelectorTerm {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return nil
	}
	return pv.Spec.NodeAffinity.Required.NodeSelectorTerms
}

// checkVolumeAffinity keeps the pod where its bound volumes can be reached.
func checkVolumeAffinity(q *query) filter {
	var filters []filter
	for _, u := range q.uses {
		if u.Volume != nil && u.Volume.Spec.NodeAffinity != nil {
			filters = append(filters, q.reachOf(u))
		}
	}
	return allOf(filters)
}

func (q *query) reachOf(u podclaims.Use) filter {
	pv := u.Volume
	terms := nodeTermsOf(pv)
	keys := needs.LabelKeys(terms)
	reaches := askClasses(q.model, nodeset.Traits{Labels: keys}, func(node *v1.Node) bool { return volume.CheckNodeAffinity(pv, node.Labels) == nil })
	far := unsuited
	if slices.Contains(keys, v1.LabelHostname) {
		far = lacking
	}
	plugin, _ := inTreeVolume(&pv.Spec.PersistentVolumeSource)
	return func(h *host, f *findings) {
		switch {
		case plugin != "" && q.translationMayMatter(h, plugin, keys):
			f.skip("the node affinity of an in-tree volume, as translated to CSI")
		case !reaches.on(h):
			f.block(far, func() Blocker {
				detail := "the volume's node affinity matches no node"
				if unmet := unmetRequirements(terms, labelsOnly(h.node)); len(unmet) > 0 {
					detail = "the volume needs " + strings.Join(unmet, " and ")
				}
				return volumeBlocker(u, detail)
			})
		}
	}
}

// labelsOnly returns all of a node that a volume's affinity can see.
func labelsOnly(node *v1.Node) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node.Labels}}
}

// translationMayMatter reports whether an in-tree volume's affinity could match h
// differently once it is translated. That renames its keys to the CSI driver's,
// which a node has, with the same values, if it runs the driver.
func (m *model) translationMayMatter(h *host, plugin string, keys []string) bool {
	lacksKey := slices.ContainsFunc(keys, func(key string) bool { return !metav1.HasLabel(h.node.ObjectMeta, key) })
	if h.csiNode == nil {
		return lacksKey && !m.isComplete(CSINodes)
	}
	migrated := slices.Contains(strings.Split(h.csiNode.Annotations[v1.MigratedPluginsAnnotationKey], ","), plugin)
	return migrated && (lacksKey || h.csiDriver(successorOf(plugin)) == nil)
}
