package nodeset

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// IsWorthCopying reports whether node shows that a new one of its kind would work.
func IsWorthCopying(node *v1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		meaning := taints.MeaningOf(taint)
		return meaning == taints.NotReady || meaning == taints.Starting || meaning == taints.Fargate
	})
}

// Specialness is 0 for a plain node, and higher for one that is kept for some purpose.
func Specialness(node *v1.Node) int {
	for key := range node.Labels {
		if taints.MeaningOf(v1.Taint{Key: key}) == taints.ControlPlane { // The role's label has the key of its taint.
			return 2
		}
	}
	if slices.ContainsFunc(node.Spec.Taints, taints.IsLasting) {
		return 1
	}
	return 0
}

// Pool returns the name of node's pool, or "" if no label seems to give it.
func Pool(node *v1.Node) string {
	keys := slices.Sorted(maps.Keys(node.Labels))
	if i := slices.IndexFunc(keys, NamesPool); i >= 0 {
		return node.Labels[keys[i]]
	}
	return ""
}

// Zone returns node's zone, or "" if it has none.
func Zone(node *v1.Node) string {
	if zone := node.Labels[v1.LabelTopologyZone]; zone != "0" { // On AKS, 0 stands for none.
		return zone
	}
	return ""
}

// DescribeKind writes a node's name with its pool, machine type and zone.
func DescribeKind(node *v1.Node) string {
	var traits []string
	if pool := Pool(node); pool != "" {
		traits = append(traits, "pool "+pool)
	}
	if machine := node.Labels[v1.LabelInstanceTypeStable]; machine != "" {
		traits = append(traits, machine)
	}
	if zone := Zone(node); zone != "" {
		traits = append(traits, "zone "+zone)
	}
	if len(traits) == 0 {
		return node.Name
	}
	return node.Name + " (" + strings.Join(traits, ", ") + ")"
}

// NamesPool reports whether the labels with this key seem to name a node's pool, as
// karpenter.sh/nodepool, eks.amazonaws.com/nodegroup and agentpool do.
func NamesPool(key string) bool {
	key = strings.ToLower(key)
	return strings.HasSuffix(key, "pool") || strings.HasSuffix(key, "group") || strings.HasSuffix(key, "group-name")
}

// WithPodLimit returns node, or if that states no limit on its pods, a copy with the kubelet's default.
func WithPodLimit(node *v1.Node) *v1.Node {
	if _, limited := node.Status.Allocatable[v1.ResourcePods]; limited {
		return node
	}
	limited := *node
	limited.Status.Allocatable = v1.ResourceList{v1.ResourcePods: resource.MustParse("110")}
	maps.Copy(limited.Status.Allocatable, node.Status.Allocatable)
	return &limited
}
