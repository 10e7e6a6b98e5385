package fit

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
)

type request struct {
	name   v1.ResourceName
	index  int
	amount int64
	// isBacked is set if DRA provides the resource on the nodes that list none of it.
	isBacked bool
}

// checkResources compares the pod's requests with what is free on a node. Without
// all running pods less may be free than it seems, so a lack is still certain.
func checkResources(q *query) filter {
	knowsPods := q.requires(Pods)
	q.requests = []request{{name: v1.ResourcePods, index: podsIndex, amount: 1}}
	list := q.needs.Requests
	for _, name := range slices.Sorted(maps.Keys(list)) {
		r := request{name: name, index: indexOf(name), amount: inUnits(name, list[name])}
		r.isBacked = slices.ContainsFunc(q.deviceClaims, func(c devices.Claim) bool { return c.Resource == name })
		switch {
		case r.amount <= 0 || !isCounted(name):
		case !r.isBacked && isExtended(name) && !q.index.Lists(name) && !verdictSays(q.pod, "Insufficient "+string(name)):
			// DRA may provide it, or the scheduler may be set to ignore it.
			q.everywhere.skip(fmt.Sprintf("the resource %s, which no node lists", name))
			if q.allocator != nil && devices.IsImplicit(name) {
				q.requires(DeviceClasses)
			}
		default:
			q.requests = append(q.requests, r)
		}
	}
	return func(h *host, f *findings) {
		used := &h.used
		if len(h.nominated) > 0 {
			q.noteOtherNominations(h, f)
			used = new(h.used)
			for rival := range q.rivalsOn(h) {
				used.add(rival.requests, 1)
			}
		}
		for i := range q.requests {
			r := &q.requests[i]
			size := h.allocatable.of(r.name, r.index)
			if r.isBacked && size == 0 {
				noteImplicitName(r.name, h, f)
				continue
			}
			if free := max(0, size-used.of(r.name, r.index)); r.amount > free {
				shortfall := r.shortfall(size, free)
				f.forRoom += shortfall
				f.block(shortfall, func() Blocker {
					b := r.blocker(size, free, q.rivalsOn(h))
					if !knowsPods {
						b.Free = nil
					}
					return b
				})
			}
		}
	}
}

// noteImplicitName is for the resource name that every DeviceClass has, which schedulers heed by default from 1.36.
func noteImplicitName(name v1.ResourceName, h *host, f *findings) {
	if !devices.IsImplicit(name) {
		return
	}
	if kubelet, err := version.ParseGeneric(h.node.Status.NodeInfo.KubeletVersion); err == nil && kubelet.Minor() < 36 {
		f.skip("whether the scheduler knows the resource " + string(name))
	}
}

// hasRoom reports whether h's resources would cover the pod's requests if its other pods took some amounts.
func (q *query) hasRoom(h *host, used *amounts) bool {
	return !slices.ContainsFunc(q.requests, func(r request) bool {
		size := h.allocatable.of(r.name, r.index)
		return (size > 0 || !r.isBacked) && r.amount > size-used.of(r.name, r.index)
	})
}

func (r *request) shortfall(size, free int64) distance {
	missing := distance(float64(taken) * float64(r.amount-free) / float64(r.amount))
	switch {
	case size == 0 && r.index == rareIndex:
		return lacking
	case r.amount > size:
		return tooSmall + missing
	default:
		return taken + missing
	}
}

func (r *request) blocker(size, free int64, rivals iter.Seq[*resident]) Blocker {
	b := Blocker{Code: InsufficientResource, Detail: string(r.name), Needs: asQuantity(r.name, r.amount), Free: asQuantity(r.name, free)}
	if r.index == podsIndex {
		b.Code, b.Detail = TooManyPods, fmt.Sprintf("the node is at its limit of %d pods", size)
	}
	var heldFor *resident
	for rival := range rivals {
		if rival.requests.of(r.name, r.index) > 0 {
			heldFor = firstByName(heldFor, rival)
		}
	}
	if heldFor != nil {
		b.Object = heldFor.object()
		b.Subject.Pod = heldFor.name
	}
	return b
}

// isCounted reports whether the scheduler heeds a request for the resource.
func isCounted(name v1.ResourceName) bool {
	if index := indexOf(name); index != rareIndex {
		return index != podsIndex
	}
	text := string(name)
	return strings.Contains(text, "/") || strings.HasPrefix(text, v1.ResourceHugePagesPrefix) || strings.HasPrefix(text, v1.ResourceAttachableVolumesPrefix)
}

// isExtended includes the names under deviceclass.resource.kubernetes.io, which are DRA's.
func isExtended(name v1.ResourceName) bool { return strings.Contains(string(name), "/") }

// verdictSays reports whether the scheduler's message for pod has a clause that ends in text.
func verdictSays(pod *v1.Pod, text string) bool {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return slices.ContainsFunc([]string{" ", ", ", ". "}, func(end string) bool { return strings.Contains(c.Message+" ", text+end) })
}
