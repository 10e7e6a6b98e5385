package explain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestThePartOfThePodThatIsAtFaultIsBlamed(t *testing.T) {
	const host = v1.LabelHostname
	inZone := func(name string) func(*v1.Node) { return pt.NodeLabel(zone, name) }
	onRack := func(name string) func(*v1.Node) { return pt.NodeLabel("rack", name) }
	app := func(name string) pt.Option { return pt.Label("app", name) }
	inOtherNamespaces := pt.Term("web", host)
	inOtherNamespaces.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "other"}}

	play(t, map[string]scene{
		"the term of an affinity that no pod matches": {
			objects(node("a"), filler("a", "1", app("web")), stuck("p", pt.JoinsAll(pt.Term("web", host), pt.Term("queue", host)))),
			"PodAffinity(app=queue) no [ChangePodAffinity]", sayings("Start a pod that matches app=queue", "!app=web"),
		},
		"one cause for terms that fail only together": {
			objects(node("a"), filler("a", "1", app("web")), pt.Pod("db", pt.On("a"), app("db")), stuck("p", pt.JoinsAll(pt.Term("web", host), pt.Term("db", host)))),
			"PodAffinity(app=web) unknown [ChangePodAffinity] verified", nil,
		},
		"the term of an anti-affinity that covers the other pod's namespace": {
			objects(node("a", inZone("x")), filler("a", "1", app("web")), stuck("p", pt.AvoidsAll(inOtherNamespaces, pt.Term("web", zone)))),
			"PodAntiAffinity(" + zone + ") unknown [ChangePodAffinity] verified", sayings("!" + host),
		},
		"the spread constraint whose skew is too high": {
			objects(
				node("a", inZone("x"), onRack("1")), node("b", onRack("1")), node("c", inZone("x"), onRack("2"), pt.Cordoned),
				filler("a", "1", app("web")), pt.Pod("unzoned", pt.On("b"), app("web")),
				stuck("p", app("web"), pt.Spreads("web", zone), pt.Spreads("web", "rack")),
			),
			"NodeUnschedulable, TopologySpread(rack) yes [FixNode] verified", sayings("!spread constraint for " + zone),
		},
		"a DaemonSet's pod on a new node, and no invalid term": {
			objects(node("a"), filler("a", "1", app("agent"), pt.Owner("DaemonSet", "agent")), stuck("p", pt.Avoids("agent", host))),
			"PodAntiAffinity(" + host + ") unknown [ChangePodAffinity] verified", sayings("!invalid"),
		},
		"every volume that has the misspelt claim": {
			objects(node("a"), pt.Claim("date", "fast"), pt.LateClass("fast", "csi"), stuck("p", pt.Claims("data", "data"))),
			"VolumeUnbound(data) no [FixVolume] verified", nil,
		},
	})
}

func TestOnlyASidecarAmongInitContainersHoldsAHostPort(t *testing.T) {
	for policy, want := range map[*v1.ContainerRestartPolicy]explain.Answer{nil: explain.Yes, new(v1.ContainerRestartPolicyAlways): explain.Unknown} {
		pod := stuck("p", pt.CPU("1"))
		pod.Spec.InitContainers = []v1.Container{{RestartPolicy: policy, Ports: []v1.ContainerPort{{HostPort: 80}}}}
		assert.Equal(t, want, explain.Groups([]*v1.Pod{pod}, []*v1.Node{node("a")})[0].NewNodeHelps)
	}
}

func TestASubjectThatThePodLacksIsDescribedPlainly(t *testing.T) {
	pod := stuck("p", pt.HostPort(80), pt.Spreads("web", v1.LabelHostname), pt.Avoids("web", v1.LabelHostname))
	for _, subject := range []fit.Subject{{}, {Term: 2, HostPort: 81, Claim: "data"}, {Term: -1}} {
		for _, code := range []fit.Code{fit.HostPort, fit.TopologySpread, fit.PodAffinity, fit.PodAntiAffinity, fit.VolumeUnbound, fit.VolumeTopology, fit.VolumeLimit} {
			model := fit.New(fit.Options{Rules: []fit.Rule{fit.RuleFunc(func(*v1.Pod) fit.NodeCheck {
				return func(*v1.Node) ([]fit.Blocker, []string) {
					return []fit.Blocker{{Code: code, Detail: "no seat is free", Subject: subject}}, nil
				}
			})}})
			model.Set(node("a"))
			model.MarkComplete(fit.Kinds()...)
			g := explain.GroupsIn(model, []*v1.Pod{pod}, explain.Options{})[0]
			assert.Equal(t, "Resolve this on a: no seat is free.", g.NextStep, "%s %+v", code, subject)
		}
	}
}
