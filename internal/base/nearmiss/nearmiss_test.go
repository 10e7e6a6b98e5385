package nearmiss_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
)

func TestTyposAreToldFromSiblings(t *testing.T) {
	for _, c := range []struct{ written, known, intended string }{
		{"genral", "general gpu", "general"},
		{"ture", "true false", "true"},
		{"SSD", "ssd hdd", "ssd"},
		{"gp-3", "gp2 gp3", "gp3"},
		{"nvidia.com/gpus", "cpu nvidia.com/gpu", "nvidia.com/gpu"},
		{"topology.kubernetes.io/zones", "topology.kubernetes.io/zone topology.kubernetes.io/region", "topology.kubernetes.io/zone"},
		{"failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone", "topology.kubernetes.io/zone"},
		{"hostname", "kubernetes.io/hostname", "kubernetes.io/hostname"},
		{"x86_64", "amd64 arm64", "amd64"},
		{"us-east-1d", "us-east-1a", ""},
		{"pool-b", "pool-a", ""},
		{"gp2", "gp3", ""},
		{"arm64", "amd64", ""},
		{"gpu", "cpu", ""},
		{"hdd", "ssd", ""},
		{"m6i.xlarge", "m6i.large", ""},
		{"data-db-1", "data-db-0", ""},
		{"amd.com/gpu", "nvidia.com/gpu", ""},
		{"us-west", "us-east", ""},
		{"batch", "patch match", ""},
		{"general", "genral general", ""},
	} {
		intended, ok := nearmiss.Of(c.written, slices.Values(strings.Fields(c.known)))
		if assert.Equal(t, c.intended != "", ok, "%s for %s", c.written, intended) && ok {
			assert.Equal(t, c.intended, intended)
		}
	}
}
