package explain

import (
	"regexp"
	"strings"
	"sync"
)

// rank orders causes by how likely each is to be what stopped the pod on the
// nodes that it could have used. Within a rank, more nodes come first.
type rank int

const (
	// wholePod holds on every node.
	wholePod rank = iota
	// occupied nodes were suitable, but full or taken.
	occupied
	// group is a gang's own trouble, behind which there may be one of the above.
	group
	// heading is often only a title for one of the above.
	heading
	// misplaced nodes passed the pod's own rules, but are in the wrong place.
	misplaced
	unknown
	// unselected nodes had passed the checks for cordons and taints.
	unselected
	// unhealthy nodes are out of use for now.
	unhealthy
	// reserved nodes are meant for other pods.
	reserved
	// notNamed nodes are all but the one that the pod is pinned to.
	notNamed
)

// wording matches whole clauses, never substrings: "Insufficient pods" is not
// about a resource, nor "volume node affinity conflict" about node affinity. If
// a pattern captures, that is the detail. The first match wins.
type wording struct {
	code    Code
	rank    rank
	pattern *regexp.Regexp
}

func says(code Code, r rank, patterns ...string) wording {
	return wording{code, r, regexp.MustCompile(`^(?s:` + strings.Join(patterns, "|") + `)$`)}
}

// The bare names, such as MatchNodeSelector, are the predicates of Kubernetes
// 1.9 and earlier. They name the check that failed.
var theWordings = sync.OnceValue(func() []wording {
	const (
		n       = `node\(s\) `
		claim   = `(?i:persistentvolumeclaims?) "[^"]*" `
		plugins = n + `didn't satisfy plugin(?:\(s\))? \[?`
	)
	return []wording{
		says(NoNodes, wholePod, `no nodes available to schedule pods`),
		says(TooManyPods, occupied, `Too many pods`, `Insufficient [Pp]ods`, n+`pod number exceeded`),
		says(Quota, wholePod,
			`Insufficient quotas?\b.*`, `queue resource quota insufficient\b.*`, `queue \S+ (?:is )?overused\b.*`,
			`Pod \S+ is rejected in PreFilter because (?:ElasticQuota \S+ is more than Max|total ElasticQuota used is more than min)`,
			`(?:NonPreemptibleOverQuota|OverLimit): .*`, `Non-preemptible workload is over quota\b.*`, `\S+ quota has reached the allowable limit\b.*`,
			`(?:Pod |request '[^']*' |\S+ )?(?:does not fit in|exceeds) (?:the )?(?:available )?(?:queue|user) (?:'[^']*' )?(?:quota|headroom)\b.*`,
			`Request '[^']*' does not fit in queue '.*`),
		says(InsufficientResource, occupied,
			`Insufficient ([^\s,]+)`, n+`didn't have enough (?:resources|of mig profile): ([^\s,]+(?: memory| cores)?)`,
			n+`resource fit failed`, `PodFitsResources`, `request is waiting for cluster resources (?:to )?become available`,
			`No node in the \S+ node-pool has (\S+) resources`),

		says(UntoleratedTaint, unhealthy,
			n+`had (?:untolerated )?taint \{(node\.kubernetes\.io/[^:}]+):[^}]*\}(?:, that the pod didn't tolerate)?`),
		says(UntoleratedTaint, reserved,
			n+`had (?:untolerated )?taint \{([^:}]+):[^}]*\}(?:, that the pod didn't tolerate)?`,
			n+`had untolerated taint\(s\)`, n+`had taints that the pod didn't tolerate`, `PodToleratesNodeTaints`),
		says(NodeAffinity, notNamed,
			plugins+`NodeAffinity\]?`, n+`didn't match the requested (?:hostname|node name)`, `HostName`, `PodFitsHost`),
		says(Other, notNamed, `(node is filtered out by the prefilter result)`),
		says(NodeAffinity, unselected,
			n+`didn't match (?:node selector|Pod's node affinity(?:/selector)?|scheduler-enforced node affinity)`,
			`pod affinity terms conflict`, // The NodeAffinity plugin's words for node names that exclude each other.
			`MatchNodeSelector`),
		says(NodeFeature, misplaced, n+`didn't match Pod's required features`),

		says(PodAntiAffinity, occupied,
			n+`didn't (?:match pod|satisfy existing pods) anti-affinity rules`,
			`(?:ExistingPods|Pod)AntiAffinityRulesNotMatch`),
		says(PodAffinity, occupied, n+`didn't match pod affinity rules`, `PodAffinityRulesNotMatch`),
		says(PodAffinity, wholePod, `parsing pod: .*`), // An invalid term.
		says(PodAffinity, heading, n+`didn't match pod affinity/anti-affinity(?: rules)?`, `MatchInterPodAffinity`),
		says(TopologySpread, occupied, n+`didn't match pod topology spread constraints`, `EvenPodsSpreadNotMatch`),
		says(TopologySpread, misplaced, n+`didn't match pod topology spread constraints \(missing required label\)`),
		says(HostPort, occupied, n+`didn't have free ports for the requested pod ports`, `PodFits(?:Host)?Ports`),

		says(NodeUnschedulable, unhealthy, n+`were unschedulable`, `NodeUnschedulable`),
		says(NodeNotReady, unhealthy,
			n+`(?:were not ready|had unavailable network|had unknown conditions)`,
			`Node(?:NotReady|NetworkUnavailable|UnknownCondition)`),
		says(NodePressure, unhealthy,
			n+`had (?:disk|memory|pid) pressure`, n+`were out of disk space`,
			`NodeUnder(?:Disk|Memory|PID)Pressure`, `NodeOutOfDisk`),

		says(VolumeUnbound, wholePod,
			`[Pp]od has unbound (?:immediate )?PersistentVolumeClaims`, `PersistentVolumeClaim is not bound: .*`,
			`(?:.*: )?`+claim+`(?:not found|is being deleted|bound to non-existent persistentvolume "[^"]*")`,
			`(?:.*: )?(?i:persistentvolume) "[^"]*" not found`,
			`waiting for ephemeral volume controller to create the persistentvolumeclaim "[^"]*"`,
			`PVC \S+ was not created for pod \S+ \(pod is not owner\)`,
			`PersistentVolume(?:Claim)? had no (?:name|pv name and storageClass name)`,
			`storageclass\.storage\.k8s\.io "[^"]*" not found`, `VolumeBindingMode not set for StorageClass "[^"]*"`,
			n+`unavailable due to one or more pvc\(s\) bound to non-existent pv\(s\)`, `pvc\(s\) bound to non-existent pv\(s\)`,
			`(?:Failed to bind|binding) volumes: .*`, `Pod not supported on Fargate: volumes not supported: .*PVC \S+ not bound.*`),
		says(VolumeUnbound, occupied, n+`didn't find available persistent volumes to bind`, `VolumeBindingNoMatch`),
		says(VolumeTopology, misplaced,
			n+`(?:had volume node affinity conflict|didn't match PersistentVolume's node affinity|had no available volume zone)`,
			`NoVolume(?:Zone|Node)Conflict`, `VolumeNodeAffinityConflict`),
		says(VolumeTopology, notNamed, plugins+`VolumeBinding\]?`),
		says(VolumeLimit, occupied,
			n+`(?:exceed max volume count|did not have enough free storage|had no available disk)`,
			`(?:node has pod using|`+n+`unavailable due to) PersistentVolumeClaim with (?:the same name and )?ReadWriteOncePod access mode\b.*`,
			`\S+ CSI driver is not installed on the node`, `Max(?:EBS|GCEPD|AzureDisk)?VolumeCount`, `NoDiskConflict`),

		says(DeviceClaim, occupied,
			`cannot allocate all claims`, `invalid resource pools were encountered`, `timed out trying to allocate devices`,
			`asked by caller to stop allocating devices\b.*`, `cannot (?:schedule extended resource claim|fit resource)`,
			`resourceclaim (?:in use|not available on the node|cannot be allocated for the node.*|"[^"]*" is being deleted)`,
			`(?:.*: )?resourceclaim(?:\.resource\.k8s\.io)? "[^"]*" not found`, `could not find ResourceClaim \S+`,
			`(?:.*: )?ResourceClaim not created yet`, `ResourceClaim \S+ (?:was not created for|is not in the same namespace as) .*`,
			`(?:node allocatable )?resource claim \S+ .+`, `(?:claim \S+, )?request \S+: device class \S+ does not exist`,
			`resource class \S+ does not exist`, `unallocated immediate resourceclaim`, `resourceclaim must be reallocated`,
			`waiting for (?:resource driver\b.*|dynamic resource controller to create the resourceclaim .*)`,
			`device binding (?:timeout|failed)`, `pod level (?:request|limit) for \S+ is insufficient to cover .*DRA.*`),

		says(Gang, group,
			`(?:\d+/\d+ tasks in gang unschedulable: )?pod group is not ready\b.*`, `\d+/\d+ tasks in gang unschedulable\b.*`,
			`Pod \S+ can possibly be assigned to \S+?,? (?:once|but) minAvailable\b.*`,
			`pre-filter pod \S+ cannot find enough sibling pods\b.*`, `pod with pgName: \S+ last failed in \S+,? deny`,
			`(?:PodGroup|Gang) \S+ gets rejected due to .*`, `podGroup \S+ failed recently`, `optimistic rejection in PostFilter`,
			`Resources were found for \d+ pods while \d+ are required for gang scheduling\b.*`,
			`no candidate topology nodes can accommodate job\b.*`, `\S+ is waiting for (?:the )?gang\b.*`, `Waiting for gang members\b.*`,
			`(?:parent )?pod group is unschedulable\b.*`, `minCount \(\d+\) cannot be satisfied\b.*`, `\d+/\d+ placements are available`,
			`no feasible placements found`, `failed to build hierarchy snapshot: .*`, `Waiting for PodGroup \S+ to satisfy gang requirements`,
			`waiting for (?:minCount pods from a gang|pods's pod group|composite pod group) .*`),
	}
})

func recognise(text string) (clause, bool) {
	for _, w := range theWordings() {
		if match := w.pattern.FindStringSubmatch(text); match != nil {
			// Only one alternative matched, so at most one capture is set.
			return clause{Cause{Code: w.code, Detail: strings.Join(match[1:], "")}, w.rank, text}, true
		}
	}
	return clause{}, false
}
