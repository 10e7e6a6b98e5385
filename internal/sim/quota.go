package sim

import (
	"cmp"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// quotaRole says how a workload fares when a quota is full. The zero role is to be refused.
type quotaRole int

const (
	// raisesQuota has the limit raised by as much as it needs.
	raisesQuota quotaRole = iota + 1
	// goesFirst takes what it needs of a limit that is being raised for another workload.
	goesFirst
)

// creation is what it takes to make a new pod.
type creation struct {
	// charges are for its new claims, and then for itself.
	charges []admission.Charge
	// refusal is that of a claim.
	refusal error
}

// noteCreation marks a pod as one that has yet to be made.
func (f *forecaster) noteCreation(pod, prototype *v1.Pod) {
	c := f.creations[pod]
	if f.server.HasQuota(pod.Namespace) {
		c.charges = append(c.charges, admission.PodCharge(prototype))
	}
	f.creations[pod] = c
}

// claimFor creates a claim that a new pod brings, unless it exists.
func (f *forecaster) claimFor(pod *v1.Pod, template *v1.PersistentVolumeClaim) {
	claim, isNew := f.storage.prepare(template)
	if !isNew {
		return
	}
	c := f.creations[pod]
	c.refusal = cmp.Or(c.refusal, f.server.AdmitClaim(claim))
	if f.server.HasQuota(pod.Namespace) {
		c.charges = slices.Insert(c.charges, 0, admission.ClaimCharge(claim))
	}
	f.creations[pod] = c
	f.storage.create(claim)
}

// create books a pod, or says why it is refused. A pod that waits already has been booked.
func (f *forecaster) create(s *subject, pod *v1.Pod) error {
	c, isNew := f.creations[pod]
	if !isNew {
		return nil
	}
	if err := cmp.Or(s.refusal, c.refusal); err != nil {
		return err
	}
	for len(c.charges) > 0 {
		if err := book(f.ledger, c.charges[0], s.quotaRole); err != nil {
			return err
		}
		c.charges = c.charges[1:]
		f.creations[pod] = c // A claim stays, though its pod may be refused.
	}
	return nil
}

// createObject books an object that is only counted.
func (f *forecaster) createObject(s *subject, kind catalog.Kind) error {
	return book(f.ledger, admission.ObjectCharge(kind, s.Namespace), s.quotaRole)
}

// book enters a charge in a ledger, or says why it is refused.
func book(ledger *admission.Ledger, c admission.Charge, role quotaRole) error {
	err := ledger.Check(c)
	quotaErr, _ := errors.AsType[*admission.QuotaError](err)
	switch {
	case err != nil && (role == 0 || len(quotaErr.Unstated) > 0):
		return err
	case role == raisesQuota:
		ledger.Overdraw(c)
	default:
		ledger.Take(c)
	}
	return nil
}

// release books the deletion of one of a subject's pods.
func (f *forecaster) release(s *subject, labels map[string]string, requests func() v1.ResourceList) {
	switch {
	case !f.server.HasQuota(s.Namespace):
	case s.storedPod != nil && s.latest.has(labels):
		f.ledger.Release(admission.PodCharge(s.storedPod))
	default:
		f.ledger.Release(leastCharge(s.Namespace, s.storedPod, requests()))
	}
}

func (f *forecaster) releaseWaiting(s *subject, pod *v1.Pod) {
	f.release(s, pod.Labels, func() v1.ResourceList { return needs.Requests(pod) })
}

// leastCharge is for a pod of which only the requests are known. Its limits are no less than those.
// It is taken to be within the same scopes as a sibling, which may be nil.
func leastCharge(namespace string, sibling *v1.Pod, requests v1.ResourceList) admission.Charge {
	pod := *cmp.Or(sibling, &v1.Pod{})
	pod.Namespace = namespace
	pod.Spec.InitContainers, pod.Spec.Resources, pod.Spec.Overhead = nil, nil, nil
	delete(requests, v1.ResourcePods)
	pod.Spec.Containers = []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests, Limits: requests}}}
	return admission.PodCharge(&pod)
}

// chargesIn estimates what a namespace has, for a quota that has not counted it yet.
func (w *World) chargesIn(namespace string) (charges []admission.Charge) {
	for o := range w.cluster.PodsIn(namespace) {
		if !o.Nominated {
			charges = append(charges, leastCharge(namespace, nil, o.Requests()))
		}
	}
	for key, pods := range w.waiting {
		for _, pod := range pods {
			if key.Namespace == namespace {
				charges = append(charges, leastCharge(namespace, pod, needs.Requests(pod)))
			}
		}
	}
	for claim := range w.cluster.Claims() {
		if claim.Namespace == namespace {
			charges = append(charges, admission.ClaimCharge(claim))
		}
	}
	return charges
}

// NextPod returns the pod that a workload's template makes, and why the API server would refuse that, or the
// ReplicaSet for it. It needs no model, and does not look at claims. The workload must be [World.Stored].
func (w *World) NextPod(key workload.Key) (pod *v1.Pod, refusal error) {
	stored := w.Stored(key)
	pod = newPod(key, stored, "")
	refusal = w.server().AdmitPod(pod)
	ledger := w.server().NewLedger(w.chargesIn)
	if d, isDeployment := stored.(*appsv1.Deployment); isDeployment && lacksReplicaSet(d) {
		return pod, ledger.Check(admission.ObjectCharge(catalog.ReplicaSets, key.Namespace))
	}
	return pod, cmp.Or(refusal, ledger.Check(admission.PodCharge(pod)))
}

// noteDeviceQuota is for a subject whose pods get claims of their own. Quotas on those are not played.
func (f *forecaster) noteDeviceQuota(s *subject) {
	fromTemplate := func(ref v1.PodResourceClaim) bool { return ref.ResourceClaimTemplateName != nil }
	if s.object == nil || !slices.ContainsFunc(workload.Template(s.object).Spec.ResourceClaims, fromTemplate) {
		return
	}
	if quota := f.server.QuotaOnDevices(s.Namespace); quota != nil {
		s.isInDoubt = true
		f.notef("Warning: the ResourceQuota %s limits ResourceClaims or their devices, and may refuse those of %s. That is not checked.", quota.Name, s.Key)
	}
}
