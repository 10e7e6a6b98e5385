package recent_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/recent"
)

func TestNoRuleAppliesToANilPod(t *testing.T) {
	for _, rule := range recent.Rules() {
		assert.Nil(t, rule.For(nil))
	}
}

func TestANilNodeIsUnchecked(t *testing.T) {
	pod := &v1.Pod{Spec: v1.PodSpec{
		SchedulingGroup: &v1.PodSchedulingGroup{},
		Containers:      []v1.Container{{RestartPolicyRules: []v1.ContainerRestartRule{{Action: v1.ContainerRestartRuleActionRestartAllContainers}}}},
	}}
	for _, rule := range recent.Rules() {
		check := rule.For(pod)
		require.NotNil(t, check)
		blockers, unchecked := check(nil)
		assert.Empty(t, blockers)
		assert.NotEmpty(t, unchecked)
	}
}
