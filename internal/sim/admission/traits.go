package admission

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/unschedwatch/unschedwatch/fit"
)

// Traits are the ways in which API servers differ. No object states them, so they are told from the nodes.
type Traits struct {
	// Minor is the newest minor version among the kubelets, which the API server is at least. It is 0 if none states one.
	Minor int
	// IsManaged is set on AKS, EKS and GKE, which turn on the plugin ExtendedResourceToleration.
	IsManaged bool
}

// TraitsOf goes by a node of each kind.
func TraitsOf(kinds []fit.NodeKind) (traits Traits) {
	for _, kind := range kinds {
		node := kind.Nodes[0]
		kubelet := node.Status.NodeInfo.KubeletVersion
		if parsed, err := version.ParseGeneric(kubelet); err == nil {
			traits.Minor = max(traits.Minor, int(parsed.Minor()))
		}
		traits.IsManaged = traits.IsManaged || strings.Contains(kubelet, "-eks") || strings.Contains(kubelet, "-gke")
		for _, key := range []string{"eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"} {
			traits.IsManaged = traits.IsManaged || metav1.HasLabel(node.ObjectMeta, key)
		}
	}
	return traits
}

// IsBefore reports whether the server seems to be older than a minor version. One that gives no sign is taken to be the newest.
func (t Traits) IsBefore(minor int) bool { return t.Minor != 0 && t.Minor < minor }
