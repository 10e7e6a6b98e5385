package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const zone = v1.LabelTopologyZone

// scene is a whole cluster, and what is to be said of its first group ten minutes after noon.
type scene struct {
	objects []runtime.Object
	// want is the root causes, whether a new node helps, the first fix's actions, and "verified" if it is.
	want string
	// says has what is said somewhere. After a "!", it is what is not.
	says []string
}

func objects(all ...runtime.Object) []runtime.Object { return all }

func sayings(all ...string) []string { return all }

func (s scene) explain() []explain.Group { return s.explainAt(noon.Add(10 * time.Minute)) }

func (s scene) explainAt(now time.Time) []explain.Group {
	related := &explain.Related{}
	var waiting []*v1.Pod
	for _, object := range s.objects {
		related.Set(object)
		if _, isQuota := object.(*v1.ResourceQuota); isQuota {
			related.MarkComplete("ResourceQuota")
		}
		if pod, ok := object.(*v1.Pod); ok && conditions.StateOf(pod) != conditions.None {
			waiting = append(waiting, pod)
		}
	}
	for _, kind := range []string{"ResourceClaim", "ResourceClaimTemplate", "DeviceClass", "StatefulSet", "CronJob", "LimitRange"} {
		related.MarkComplete(kind)
	}
	return explain.GroupsIn(clustergen.Model(s.objects...), waiting, explain.Options{Related: related, Now: now})
}

func play(t *testing.T, scenes map[string]scene) {
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			groups := s.explain()
			require.NotEmpty(t, groups)
			g, said := groups[0], words(groups)[0]
			t.Log(said)
			expectCoherent(t, name, g)
			got := fmt.Sprint(g.RootCause, " ", g.NewNodeHelps, " ", g.Fixes[0].Actions)
			if g.Fixes[0].Verified {
				got += " verified"
			}
			assert.Equal(t, s.want, got)
			for _, text := range s.says {
				text, never := strings.CutPrefix(text, "!")
				assert.Equal(t, !never, strings.Contains(said, text), text)
			}
		})
	}
}

// node makes one of 4 cpu that is a day old.
func node(name string, options ...func(*v1.Node)) *v1.Node {
	return pt.Node(name, "4", noon.Add(-24*time.Hour), options...)
}

// stuck makes a pod that has had a verdict since noon.
func stuck(name string, options ...pt.Option) *v1.Pod {
	return pt.With(pt.Pod(name, pt.Verdict(noon), pt.Created(noon)), options...)
}

// filler makes a pod that takes up cpu on a node.
func filler(node, cpu string, options ...pt.Option) *v1.Pod {
	return pt.With(pt.Pod("on-"+node, pt.On(node), pt.CPU(cpu)), options...)
}

func says(clause string) pt.Option { return pt.Message("0/2 nodes are available: " + clause + ".") }

func asks(name v1.ResourceName, amount string) pt.Option {
	return func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Requests = v1.ResourceList{name: resource.MustParse(amount)}
	}
}

func replicaOf(deployment, hash string) pt.Option {
	return func(p *v1.Pod) {
		*p = *pt.With(p, pt.Owner("ReplicaSet", deployment+"-"+hash), pt.Label("pod-template-hash", hash), pt.Label("app", deployment))
	}
}

func meta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }
