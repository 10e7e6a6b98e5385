package dump_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/fit"
)

func runningIn(namespace string) string { return strings.Replace(system, "kube-system", namespace, 1) }

// clusterInfo is what "kubectl cluster-info dump" writes, given the pods of each namespace that it reads.
func clusterInfo(podsByNamespace ...[]string) string {
	text := typedList("Node", node)
	for _, pods := range podsByNamespace {
		text += typedList("Event") + typedList("ReplicationController") + typedList("Pod", pods...)
	}
	return text
}

func TestSignsThatRunningPodsAreMissing(t *testing.T) {
	const (
		readyElsewhere = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"db","namespace":"team-b"},"status":{"readyReplicas":1}}`
		eventElsewhere = `{"apiVersion":"v1","kind":"Event","metadata":{"name":"e","namespace":"kube-system","creationTimestamp":"2026-01-02T12:00:00Z"}}`
		inFull         = namespace + priority
	)
	own, systems, others := []string{podA, boundB}, []string{system}, []string{runningIn("team-b")}
	kubelet := strings.Replace(node, `"status":{`, `"status":{"nodeInfo":{"kubeletVersion":"v1.34.3"},`, 1)
	for name, c := range map[string]struct{ text, sign string }{
		"cluster-info dump":            {clusterInfo(systems, own), "without --all-namespaces"},
		"with --namespaces":            {clusterInfo(systems, own, others, nil), "without --all-namespaces"},
		"with --all-namespaces":        {clusterInfo(own, nil, nil, systems, others), ""},
		"of an all but empty cluster":  {clusterInfo(own, nil, nil, nil), ""},
		"one namespace":                {node + podA + boundB, "only one namespace, default"},
		"two namespaces":               {node + podA + boundB + system, ""},
		"a workload without its pods":  {node + podA + boundB + system + readyElsewhere, "no pod of the namespace team-b"},
		"every kind, of one namespace": {kubelet + podA + boundB + inFull, "only one namespace"},
		"every kind, of all":           {kubelet + podA + boundB + inFull + eventElsewhere, ""},
		"every kind, with no kubelet":  {node + podA + boundB + inFull, ""},
	} {
		for _, text := range []string{c.text, asTar(files{"saved.json": c.text})} {
			s, err := read(text)
			require.NoError(t, err, name)
			assert.Equal(t, c.sign == "", s.IsComplete(fit.Pods), name)
			assert.Equal(t, c.sign == "", s.told == "", name)
			assert.Contains(t, s.told, c.sign, name)
			assert.True(t, s.Objects().IsComplete(fit.Pods, "default"), name)
		}
	}
}
