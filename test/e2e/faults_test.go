package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// fault changes a blueprint so that its workload gets stuck. It returns false if it does not suit the blueprint.
type fault struct {
	name string
	// Two faults of one part would undo each other.
	part  string
	apply func(b *blueprint) bool
}

// byHand is the part of the faults that have a [chore]. They come alone, since that mends only its own.
const byHand = "by hand"

func faults() []fault {
	all := slices.Concat(workloadFaults(), capacityFaults(), priorityFaults())
	if shared.Minor >= 34 {
		all = append(all, deviceFaults()...)
	}
	return all
}

func workloadFaults() []fault {
	addBatchPool := func(b *blueprint) {
		b.addPool("batch", max(b.zones, 1+b.IntN(2)), oneOf[int64](b.Rand, 2000, 4000), pt.Taint("batch", "yes"))
	}
	return []fault{
		{"too many replicas", "count", func(b *blueprint) bool {
			b.app().replicas = int32(min(24, int64(b.generalNodes)*b.nodeCPU/1500+2+b.Int64N(6)))
			b.app().milliCPU = 1500
			return b.isScalable()
		}},
		{"rivals for the room", "count", func(b *blueprint) bool {
			rival := service{name: "rival", kind: "Deployment", milliCPU: b.nodeCPU / oneOf[int64](b.Rand, 4, 5), mebibytes: 128, replicas: int32(5*b.generalNodes + b.IntN(4))}
			b.rivals = append(b.rivals, rival)
			b.app().replicas += 3
			b.app().milliCPU = max(b.app().milliCPU, rival.milliCPU)
			return b.isScalable()
		}},
		{"no toleration", "place", func(b *blueprint) bool {
			addBatchPool(b)
			b.app().replicas += int32(b.IntN(6))
			return b.edit(pt.Selects("pool", "batch")) && b.isScalable()
		}},
		{"a slip in a toleration", "place", func(b *blueprint) bool {
			addBatchPool(b)
			return b.edit(pt.Selects("pool", "batch"), pt.Tolerates("bacth", "yes")) && b.isScalable()
		}},
		{"a slip in a selector", "place", func(b *blueprint) bool {
			return b.edit(pt.Selects("pool", oneOf(b.Rand, "genreal", "General", "generall"))) && b.isScalable()
		}},
		{"a slip below a partition", "place", func(b *blueprint) bool {
			b.app().partition = 2
			return b.edit(pt.Selects("pool", "General")) && b.app().kind == "StatefulSet" && b.before == nil
		}},
		{"a RuntimeClass's selector", "place", func(b *blueprint) bool {
			scheduling := &nodev1.Scheduling{NodeSelector: map[string]string{"pool": "genreal"}}
			b.policies = append(b.policies, &nodev1.RuntimeClass{ObjectMeta: named("vm"), Handler: "vm", Scheduling: scheduling, Overhead: &nodev1.Overhead{PodFixed: amounts("cpu", "100m")}})
			return b.edit(func(p *v1.Pod) { p.Spec.RuntimeClassName = new("vm") })
		}},
		{"cordons", "nodes", func(b *blueprint) bool {
			for _, node := range b.nodes[b.IntN(2):b.generalNodes] {
				b.cordoned = append(b.cordoned, node.Name)
			}
			b.app().replicas += int32(b.generalNodes) + 3
			b.app().milliCPU = max(b.app().milliCPU, b.nodeCPU/8)
			return b.isScalable()
		}},
		{"too large", "size", func(b *blueprint) bool {
			b.app().milliCPU, b.app().replicas = b.nodeCPU+500*(1+b.Int64N(4)), int32(2+b.IntN(4))
			if b.IntN(2) == 0 {
				b.addLimits("floor", v1.LimitRangeItem{Min: amounts("cpu", fmt.Sprint(b.nodeCPU/oneOf[int64](b.Rand, 2, 4, 8), "m"))})
			}
			return true
		}},
		{"a rollout that grows", "size", func(b *blueprint) bool {
			b.app().milliCPU = b.nodeCPU * oneOf[int64](b.Rand, 45, 55, 70, 85) / 100
			return b.before != nil
		}},
		{"Gi for Mi", "size", func(b *blueprint) bool {
			b.addPool("gpu", 1, 96_000, pt.Allocatable("example.com/gpu", "8"), pt.Taint("example.com/gpu", ""))
			b.app().mebibytes *= 1024
			return true
		}},
		{"a LimitRange's default request", "size", func(b *blueprint) bool {
			b.app().milliCPU = 0
			b.addLimits("defaults", v1.LimitRangeItem{DefaultRequest: amounts("cpu", fmt.Sprint(b.nodeCPU+1000, "m"), "memory", "128Mi")})
			return true
		}},
		{"a LimitRange's bound", "size", func(b *blueprint) bool {
			b.addLimits("bounds", oneOf(b.Rand, v1.LimitRangeItem{Min: amounts("cpu", "800m")}, v1.LimitRangeItem{Default: amounts("cpu", "200m")}))
			return true
		}},
		{"a quota", "quota", func(b *blueprint) bool {
			pods := 1 + b.Int64N(2)
			hard := amounts("requests.cpu", fmt.Sprint(pods*500, "m"), "pods", fmt.Sprint(pods+1), "requests.memory", fmt.Sprint((pods+1)*256, "Mi"))
			if b.app().claimClass != "" {
				hard["persistentvolumeclaims"] = resource.MustParse("2")
			}
			b.addQuota("team", hard)
			return true
		}},
		{"a quota on ReplicaSets", "quota", func(b *blueprint) bool {
			b.addQuota("objects", amounts("count/replicasets.apps", "1"))
			return b.app().kind == "Deployment" && b.before != nil
		}},
		{"a deadlocked rollout", "rule", func(b *blueprint) bool {
			b.app().replicas, b.app().maxUnavailable = int32(b.generalNodes), "0"
			b.edit(oneOf(b.Rand, pt.Avoids("app", v1.LabelHostname), pt.HostPort(8080)))
			if b.before == nil {
				return false
			}
			b.before.replicas, b.before.options = b.app().replicas, append(b.before.options, b.app().options[len(b.app().options)-1])
			return b.app().kind == "Deployment"
		}},
		{"more replicas than domains", "rule", func(b *blueprint) bool {
			b.app().replicas = max(b.app().replicas, int32(b.generalNodes+2))
			return b.edit(pt.Avoids("app", oneOf(b.Rand, zone, v1.LabelHostname))) && b.isScalable()
		}},
		{"a slip in a topology key", "rule", func(b *blueprint) bool {
			return b.edit(pt.Spreads("app", "kubernetes.io/hostnmae")) && b.isScalable()
		}},
		{"a bad revision, rolled back", "history", func(b *blueprint) bool {
			b.versions = append(b.versions, service{})
			return b.app().kind == "StatefulSet" && !b.app().isParallel
		}},
		{"a slip in a class", "history", func(b *blueprint) bool {
			b.app().claimClass = "zonaldisk"
			return b.app().kind == "StatefulSet" && b.before == nil && b.app().isParallel
		}},
		{"a full node", "count", func(b *blueprint) bool {
			b.app().milliCPU = b.nodeCPU * oneOf[int64](b.Rand, 60, 70, 80) / 100
			b.addPool("spare", 1, b.nodeCPU, pt.Taint("spare", "yes"))
			for i := range b.bystanders {
				if b.bystanders[i].kind == "Deployment" {
					b.bystanders[i] = b.bystanders[i].with(pt.Tolerates("spare", "yes"), func(p *v1.Pod) { p.Spec.NodeSelector = nil })
				}
			}
			return !b.isScalable()
		}},
	}
}

// newIncident returns a blueprint with one fault, or with two for most of every third seed. Each further attempt gives another.
func newIncident(seed, attempt int) (*blueprint, []string) {
	all := faults()
	order := rand.New(rand.NewPCG(uint64(seed/len(all)), 23)).Perm(len(all)) // Each comes once in a round.
	for try := 0; ; try++ {
		b := newBlueprint(seed + 10_000*attempt + 1_000_000*try)
		b.app().image = "app:2"
		chosen := []fault{all[order[seed%len(all)]]}
		if seed%3 == 2 && chosen[0].part != byHand {
			chosen = append(chosen, oneOf(b.Rand, all...))
		}
		var names []string
		for _, f := range chosen {
			if (len(names) == 0 || (f.part != chosen[0].part && f.part != byHand)) && f.apply(b) {
				names = append(names, f.name)
			}
		}
		if len(names) < len(chosen) {
			continue
		}
		if len(b.versions) > 1 {
			b.versions = []service{b.app().with(pt.Selects("pool", "nowhere")), *b.app()}
		}
		return b, names
	}
}
