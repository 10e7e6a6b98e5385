// Package recent has those of kube-scheduler's rules that need the API types of
// k8s.io v0.37. They are not in the package fit, because that also builds with v0.34.
package recent

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// Rules returns the rules for [fit.Options]. Later releases may add some.
// None applies to a nil pod, and a nil node is left unchecked.
func Rules() []fit.Rule { return []fit.Rule{fit.RuleFunc(declaredFeatures), fit.RuleFunc(gang)} }

// declaredFeatures keeps a pod off the nodes whose kubelet does not declare a
// feature that the pod's spec uses.
func declaredFeatures(pod *v1.Pod) fit.NodeCheck {
	if pod == nil {
		return nil
	}
	framework := nodedeclaredfeatures.DefaultFramework
	// These calls fail only without a version or a node, or on another framework's sets.
	required, _ := framework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec}, version.MajorMinor(1, 37))
	if required.IsEmpty() {
		return nil
	}
	return func(node *v1.Node) (blockers []fit.Blocker, unchecked []string) {
		if node == nil {
			return nil, []string{"the node's declared features"}
		}
		match, _ := framework.MatchNode(required, node)
		for _, feature := range match.UnsatisfiedRequirements {
			blockers = append(blockers, fit.Blocker{Code: fit.NodeFeature, Detail: "the node does not declare the feature " + feature})
		}
		return blockers, nil
	}
}

// gang marks a pod that is placed only together with the rest of its group.
func gang(pod *v1.Pod) fit.NodeCheck {
	if pod == nil || pod.Spec.SchedulingGroup == nil {
		return nil
	}
	unchecked := []string{needs.RestOfGang}
	return func(*v1.Node) ([]fit.Blocker, []string) { return nil, unchecked }
}
