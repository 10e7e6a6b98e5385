package main

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/demand"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// nodesAfterTenMinutes has pods for two nodes, the flags' defaults, and no scheduler.
func nodesAfterTenMinutes(t *testing.T, fault string, plainList bool) (count int) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		for i := range 4 {
			pod := pt.Pod(fmt.Sprint(i), pt.Verdict(time.Now()), pt.CPU("2"))
			pod.Spec.NodeSelector = map[string]string{poolLabel: "general", v1.LabelTopologyZone: "a"}
			require.NoError(t, client.Tracker().Add(pod))
		}
		ctx, cancel := context.WithTimeout(klog.NewContext(t.Context(), klog.Logger{}), 10*time.Minute)
		defer cancel()
		require.NoError(t, run(ctx, client, settings{interval: 10 * time.Second, boot: 30 * time.Second, hold: demand.DefaultHold, maxNodes: 100, fault: fault, plainList: plainList}))
		nodes, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		count = len(nodes.Items)
	})
	return count
}

func TestFilterAtLeastHalvesThePurchaseOfWrongNodes(t *testing.T) {
	for _, fault := range []string{"zone", "label", "taint"} {
		with, without := nodesAfterTenMinutes(t, fault, false), nodesAfterTenMinutes(t, fault, true)
		t.Logf("with the wrong %s: %d nodes, and %d without the filter", fault, with, without)
		assert.LessOrEqual(t, 2*with, without, fault)
		assert.Greater(t, with, 2, "each hold ends")
	}
}

func TestStoppedSchedulerCausesNoPurchase(t *testing.T) {
	assert.Equal(t, 2, nodesAfterTenMinutes(t, "", false))
}
