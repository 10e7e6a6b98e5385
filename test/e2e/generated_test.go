package e2e

import (
	"slices"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
)

// createGenerated creates a generated cluster's objects, each with its status.
func (e *env) createGenerated(generated *clustergen.Cluster) {
	e.t.Helper()
	client := must(ctrlclient.New(e.Config, ctrlclient.Options{}))(e.t)
	createAll := func(objects []runtime.Object) {
		var group errgroup.Group
		group.SetLimit(8)
		for _, object := range objects {
			group.Go(func() error { return e.createWithStatus(client, object.(ctrlclient.Object)) })
		}
		require.NoError(e.t, group.Wait())
	}
	var first, claims []runtime.Object
	for _, object := range generated.Others {
		switch object.(type) {
		case *v1.PersistentVolumeClaim, *resourcev1.ResourceClaim:
			claims = append(claims, object)
		default:
			first = append(first, object)
		}
	}
	createAll(first)
	pods := slices.Concat(generated.Running, generated.Waiting)
	e.until("admission knows the classes", func() bool {
		return !slices.ContainsFunc(pods[:min(len(pods), 50)], func(pod *v1.Pod) bool {
			err := client.Create(e.ctx, unsaved(pod), ctrlclient.DryRunAll)
			require.False(e.t, apierrors.IsInvalid(err), "this version refuses a generated pod: %v", err)
			return err != nil
		})
	})
	createAll(generated.Objects()[len(generated.Others):])

	// A claim names its owner and its users by the UID that the server gave it.
	uids := map[string]types.UID{}
	for _, pod := range must(e.Client.CoreV1().Pods("").List(e.ctx, metav1.ListOptions{}))(e.t).Items {
		uids[pod.Name] = pod.UID
	}
	for _, claim := range claims {
		owners := claim.(metav1.Object).GetOwnerReferences()
		for i := range owners {
			owners[i].UID = uids[owners[i].Name]
		}
		if devices, isForDevices := claim.(*resourcev1.ResourceClaim); isForDevices {
			for i, user := range devices.Status.ReservedFor {
				devices.Status.ReservedFor[i].UID = uids[user.Name]
			}
		}
	}
	createAll(claims)
}

// unsaved returns a copy of object without what only the server may set.
func unsaved(object ctrlclient.Object) ctrlclient.Object {
	fresh := object.DeepCopyObject().(ctrlclient.Object)
	fresh.SetUID("")
	fresh.SetResourceVersion("")
	fresh.SetDeletionTimestamp(nil)
	return fresh
}

func (e *env) createWithStatus(client ctrlclient.Client, want ctrlclient.Object) error {
	created := unsaved(want)
	err := client.Create(e.ctx, created)
	if err != nil {
		return err
	}
	switch o := created.(type) {
	case *v1.Pod:
		if len(o.Spec.SchedulingGates) > 0 {
			want.(*v1.Pod).Status.Conditions = o.Status.Conditions
		}
		qos := o.Status.QOSClass
		o.Status = want.(*v1.Pod).Status
		o.Status.QOSClass = qos
		err = client.Status().Update(e.ctx, o)
	case *v1.PersistentVolume:
		o.Status = want.(*v1.PersistentVolume).Status
		err = client.Status().Update(e.ctx, o)
	case *v1.PersistentVolumeClaim:
		o.Status = want.(*v1.PersistentVolumeClaim).Status
		err = client.Status().Update(e.ctx, o)
	case *resourcev1.ResourceClaim:
		if o.Status = want.(*resourcev1.ResourceClaim).Status; o.Status.Allocation != nil {
			o.Status.Allocation.AllocationTimestamp = new(metav1.Now()) // The scheduler cannot add a user to a claim that lacks it.
		}
		err = client.Status().Update(e.ctx, o)
	case *policyv1.PodDisruptionBudget:
		o.Status = want.(*policyv1.PodDisruptionBudget).Status
		err = client.Status().Update(e.ctx, o)
	}
	if err == nil && want.GetDeletionTimestamp() != nil { // With no kubelet or controller, it stays.
		const hour = 3600 // A pod that became overdue during a test would change the answers.
		err = client.Delete(e.ctx, created, ctrlclient.GracePeriodSeconds(hour))
	}
	return err
}
