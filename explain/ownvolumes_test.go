package explain_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestPodsThatTheirOwnVolumesBlockDifferentlyAreExplainedApart(t *testing.T) {
	all := objects(
		node("a", pt.NodeLabel(zone, "a")), filler("a", "3"), node("b", pt.NodeLabel(zone, "b")), filler("b", "3"),
		node("c", pt.NodeLabel(zone, "cordoned"), pt.Cordoned), statefulSetOf(5, pt.CPU("2")),
	)
	for i, place := range []string{"a", "empty", "b", "cordoned", "a"} {
		name := fmt.Sprint("data-db-", i)
		all = append(all, pt.Volume(name, "disk", "1Gi", pt.TiedTo(zone, place)), pt.Claim(name, "disk", pt.BoundTo(name)), memberOf(i, "new", pt.CPU("2"), pt.Claims(name)))
	}
	got := map[string]string{}
	for _, g := range (scene{objects: all}).explain() {
		got[fmt.Sprint(pt.Names(g.Pods))] = string(g.RootCause.Code)
	}
	assert.Equal(t, map[string]string{"[db-0 db-2 db-4]": "InsufficientResource", "[db-1]": "VolumeTopology", "[db-3]": "NodeUnschedulable"}, got)
}
