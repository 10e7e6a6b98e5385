package explain

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// raiseStep lifts some limits of a quota.
func raiseStep(raise admission.Raise) step {
	return newStep(RaiseQuota, costCompletion, raise.Order()).editing(func(e *edits) { maps.Copy(edited(e, raise.Quota).Spec.Hard, raise.Hard) })
}

// quotaMessage is the API server's refusal by a quota. A controller may keep it long after the figures have changed.
type quotaMessage struct {
	quota                    string
	requested, used, limited v1.ResourceList
}

var theQuotaPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)`)
})

func parseQuotaMessage(message string) (quotaMessage, bool) {
	match := theQuotaPattern().FindStringSubmatch(message)
	if match == nil {
		return quotaMessage{}, false
	}
	return quotaMessage{match[1], parseAmounts(match[2]), parseAmounts(match[3]), parseAmounts(match[4])}, true
}

// parseAmounts takes a list such as "cpu=1,memory=2Gi".
func parseAmounts(list string) v1.ResourceList {
	amounts := v1.ResourceList{}
	for item := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(item, "=")
		if amount, err := units.Parse(text); err == nil {
			amounts[v1.ResourceName(name)] = amount
		}
	}
	return amounts
}

// asQuota returns the quota as the message tells of it.
func (m quotaMessage) asQuota(namespace string) *v1.ResourceQuota {
	return &v1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: m.quota},
		Spec:       v1.ResourceQuotaSpec{Hard: m.limited},
		Status:     v1.ResourceQuotaStatus{Used: m.used},
	}
}

// exceedsTemplate reports whether the pod that was refused is larger than one that its template makes, as when a webhook adds to it.
func (m quotaMessage) exceedsTemplate(expected v1.ResourceList) bool {
	for name, amount := range m.requested {
		isOfPod := strings.HasSuffix(string(name), "cpu") || strings.HasSuffix(string(name), "memory")
		if isOfPod && amount.Cmp(expected[name]) > 0 {
			return true
		}
	}
	return false
}

// raiseFor returns the limits that a quota needs for some more objects, each of which takes the same.
func raiseFor(quota *v1.ResourceQuota, each v1.ResourceList, count int) admission.Raise {
	raise := admission.Raise{Quota: quota, Hard: v1.ResourceList{}}
	for name, hard := range quota.Spec.Hard {
		total := each[name].DeepCopy()
		total.Mul(int64(count))
		if needed := units.Plus(total, quota.Status.Used[name]); !total.IsZero() && needed.Cmp(hard) > 0 {
			raise.Hard[name] = needed
		}
	}
	return raise
}

func namesIn(list v1.ResourceList) (names []string) {
	for name := range list {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return names
}
