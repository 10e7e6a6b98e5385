package needs

import (
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
)

// k8s.io/api has these operators only from v0.35, where the signature of its
// ToleratesTaint changed too. This package also builds with v0.34, so it uses neither.
const (
	lessThan    v1.TolerationOperator = "Lt"
	greaterThan v1.TolerationOperator = "Gt"
)

// Untolerated returns the taints that keep the pod off node.
func (p *Pod) Untolerated(node *v1.Node) []v1.Taint {
	var taints []v1.Taint
	for _, taint := range node.Spec.Taints {
		forbids := taint.Effect == v1.TaintEffectNoSchedule || taint.Effect == v1.TaintEffectNoExecute
		if forbids && !p.Tolerates(taint) {
			taints = append(taints, taint)
		}
	}
	return taints
}

// Tolerates reports whether the pod has a toleration for taint.
func (p *Pod) Tolerates(taint v1.Taint) bool {
	return slices.ContainsFunc(p.pod.Spec.Tolerations, func(t v1.Toleration) bool { return Matches(t, taint) })
}

// Matches reports whether a toleration is for taint.
func Matches(t v1.Toleration, taint v1.Taint) bool {
	return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) && acceptsValue(t, taint.Value)
}

// acceptsValue always honours the comparison operators, because a pod can carry
// one only where the cluster allows them.
func acceptsValue(t v1.Toleration, value string) bool {
	switch t.Operator {
	case v1.TolerationOpExists:
		return true
	case v1.TolerationOpEqual, "":
		return value == t.Value
	case lessThan:
		return isBelow(value, t.Value)
	case greaterThan:
		return isBelow(t.Value, value)
	default:
		return false
	}
}

func isBelow(low, high string) bool {
	a, lowIsNumber := decimal(low)
	b, highIsNumber := decimal(high)
	return lowIsNumber && highIsNumber && a < b
}

// decimal accepts only the shortest form of a number, so neither "+1" nor "01".
func decimal(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == text
}
