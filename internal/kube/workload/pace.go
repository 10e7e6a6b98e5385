package workload

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Pace is how far a rollout may stray from the number of pods that its workload wants.
type Pace struct {
	// Surge is how many more may exist, and Unavailable how many fewer may be available.
	Surge, Unavailable int
}

// PaceOf returns the pace of a Deployment, a StatefulSet or a DaemonSet that wants some pods,
// with the defaults and the rounding of its controller. An invalid value counts as 0.
func PaceOf(object runtime.Object, wanted int) Pace {
	if d, ok := object.(*appsv1.Deployment); ok && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return Pace{Unavailable: wanted}
	}
	_, roundsUp := object.(*appsv1.DaemonSet)
	surge, unavailable := rollingUpdateOf(object)
	var pace Pace
	pace.Surge, _ = intstr.GetScaledValueFromIntOrPercent(surge, wanted, true)
	pace.Unavailable, _ = intstr.GetScaledValueFromIntOrPercent(unavailable, wanted, roundsUp)
	if pace == (Pace{}) {
		pace.Unavailable = 1
	}
	return pace
}

// CheckPace returns an error for a value that the API server would refuse.
func CheckPace(object runtime.Object) error {
	surge, unavailable := rollingUpdateOf(object)
	for _, value := range []*intstr.IntOrString{surge, unavailable} {
		if n, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true); value != nil && (err != nil || n < 0) {
			return fmt.Errorf("its rolling update has %q, where a number or a percentage belongs", value)
		}
	}
	return nil
}

// rollingUpdateOf returns nil for a value that the object does not state, unless its default is a percentage.
func rollingUpdateOf(object runtime.Object) (surge, unavailable *intstr.IntOrString) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		update := cmp.Or(o.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		quarter := intstr.FromString("25%")
		return cmp.Or(update.MaxSurge, &quarter), cmp.Or(update.MaxUnavailable, &quarter)
	case *appsv1.DaemonSet:
		update := cmp.Or(o.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
		return update.MaxSurge, update.MaxUnavailable
	case *appsv1.StatefulSet:
		return nil, cmp.Or(o.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{}).MaxUnavailable
	default:
		return nil, nil
	}
}
