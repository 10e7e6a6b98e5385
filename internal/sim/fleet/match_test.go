package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
)

func TestAPoolRulesOutOnlyWhatItMust(t *testing.T) {
	const size = "karpenter.k8s.aws/instance-cpu"
	r := func(key string, operator v1.NodeSelectorOperator, values ...string) requirement {
		return requirement{Key: key, Operator: operator, Values: values}
	}
	pool := &Pool{NodePool: &custom.NodePool{}}
	pool.Name = "general"
	pool.Spec.Template.Metadata.Labels = map[string]string{"team": "web"}
	pool.Spec.Template.Spec.Requirements = []requirement{
		r(v1.LabelTopologyZone, "In", "a", "b"), r(v1.LabelArchStable, "NotIn", "arm64"), r(size, "Gt", "2"), r(size, "Lte", "16"), r("tenant", "Exists"), r("spot", "DoesNotExist"),
	}
	for _, c := range []struct {
		asked requirement
		want  bool
	}{
		{r("team", "In", "web", "ml"), true},
		{r("team", "In", "ml"), false},
		{r("team", "NotIn", "web"), false},
		{r("team", "DoesNotExist"), false},
		{r(custom.NodePoolLabel, "In", "general"), true},
		{r(custom.NodePoolLabel, "In", "gpu"), false},
		{r(v1.LabelTopologyZone, "NotIn", "a"), true},
		{r(v1.LabelTopologyZone, "NotIn", "a", "b"), false},
		{r("topology.ebs.csi.aws.com/zone", "In", "b"), true},
		{r(v1.LabelFailureDomainBetaZone, "In", "c"), false},
		{r(v1.LabelArchStable, "In", "amd64"), true},
		{r("beta.kubernetes.io/arch", "In", "arm64"), false},
		{r(size, "In", "2"), false},
		{r(size, "In", "16"), true},
		{r(size, "In", "32"), false},
		{r("tenant", "In", "anyone"), true},
		{r("tenant", "DoesNotExist"), false},
		{r("spot", "Exists"), false},
		{r("spot", "NotIn", "yes"), true},
		// Of the labels that the pool does not mention, a provider sets the well-known ones.
		{r(v1.LabelInstanceTypeStable, "In", "m.large"), true},
		{r("disk", "In", "ssd"), false},
		{r("disk", "Exists"), false},
		{r("disk", "NotIn", "ssd"), true},
	} {
		assert.Equal(t, c.want, len(pool.unmetOf([]Unmet{{Asked: c.asked}})) == 0, "%v", c.asked)
	}
}

func TestAPoolKnowsItsClaimsByName(t *testing.T) {
	pool := &Pool{NodePool: &custom.NodePool{}}
	pool.Name = "web"
	for name, want := range map[string]bool{"web-x2k8p": true, "web-spot-x2k8p": false, "web": false, "": false} {
		assert.Equal(t, want, pool.HasClaimNamed(name), name)
	}
}
