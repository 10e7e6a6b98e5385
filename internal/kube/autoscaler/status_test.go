package autoscaler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
)

func parse(text string) Status {
	return ParseStatus(&v1.ConfigMap{Data: map[string]string{"status": text}})
}

func TestBothFormsOfTheStatusSayTheSame(t *testing.T) {
	for form, text := range map[string]string{
		"YAML": `time: 2026-12-25 08:00:00.5 +0100 CET
clusterWide:
  health:
    status: Unhealthy
nodeGroups:
- name: web
  health: {status: Healthy, nodeCounts: {registered: {ready: 2, unready: {total: 1}}}, cloudProviderTarget: 5, maxSize: 5}
  scaleUp: {status: InProgress}`,
		"text, before 1.30": `Cluster-autoscaler status at 2026-12-25 08:00:00.5 +0100 CET:
Cluster-wide:
  Health:      Unhealthy (ready=2 unready=1)

NodeGroups:
  Name:        web
  Health:      Healthy (ready=2 unready=1 notStarted=2 registered=5 longUnregistered=0 cloudProviderTarget=5 (minSize=0, maxSize=5))
  ScaleUp:     InProgress (ready=2 cloudProviderTarget=5)`,
	} {
		status := parse(text)
		assert.Equal(t, time.Date(2026, 12, 25, 7, 0, 0, 5e8, time.UTC), status.Time.UTC(), form)
		assert.True(t, status.IsUnhealthy, form)
		require.Len(t, status.Groups, 1, form)
		assert.Equal(t, 2, status.Groups[0].Coming(), form)
		assert.True(t, status.Groups[0].IsAtMaximum(), form)
	}
}

func TestADamagedStatus(t *testing.T) {
	assert.Zero(t, parse("nodeGroups: [}"))
	assert.Equal(t, maxComing, parse("nodeGroups: [{health: {cloudProviderTarget: 2000000000}, scaleUp: {status: InProgress}}]").Groups[0].Coming())
}
