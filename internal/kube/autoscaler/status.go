package autoscaler

import (
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// StatusName is the name of the ConfigMap that has Cluster Autoscaler's status.
const StatusName = "cluster-autoscaler-status"

// The values of a group's ScaleUp.Status that are read.
const (
	InProgress = "InProgress"
	Backoff    = "Backoff"
)

// Unhealthy is the health of a cluster or a group that has so many unready nodes that it is not scaled.
const Unhealthy = "Unhealthy"

// StatusLife is how old a status may be before the autoscaler is taken to have stopped. It writes one in every loop, by default each 10 s.
const StatusLife = 3 * time.Minute

// DefaultPriorityCutoff is the least priority of a pod that Cluster Autoscaler buys for. The status does not say whether a flag has changed it.
const DefaultPriorityCutoff = -10

// Status is what Cluster Autoscaler says of itself.
type Status struct {
	// Time is when it was written, or zero if that is not known.
	Time        time.Time
	IsUnhealthy bool
	Groups      []Group
}

// Group is a node group in Cluster Autoscaler's status.
type Group struct {
	Name   string `json:"name"`
	Health struct {
		Status  string     `json:"status"`
		Nodes   NodeCounts `json:"nodeCounts"`
		Target  int        `json:"cloudProviderTarget"`
		MaxSize int        `json:"maxSize"`
	} `json:"health"`
	ScaleUp struct {
		Status      string `json:"status"`
		BackoffInfo struct {
			ErrorMessage string `json:"errorMessage"`
		} `json:"backoffInfo"`
	} `json:"scaleUp"`
}

// NodeCounts are a group's nodes by state.
type NodeCounts struct {
	Registered struct {
		Ready   int `json:"ready"`
		Unready struct {
			Total int `json:"total"`
		} `json:"unready"`
	} `json:"registered"`
	LongUnregistered int `json:"longUnregistered"`
}

// IsAtMaximum reports whether the group may not grow.
func (g Group) IsAtMaximum() bool { return g.Health.MaxSize > 0 && g.Health.Target >= g.Health.MaxSize }

// Coming returns how many nodes have been asked for, and are neither ready nor given up on.
func (g Group) Coming() int {
	if g.ScaleUp.Status != InProgress {
		return 0
	}
	nodes := g.Health.Nodes
	return min(maxComing, max(0, g.Health.Target-nodes.Registered.Ready-nodes.Registered.Unready.Total-nodes.LongUnregistered))
}

// maxComing is the most nodes that a cluster is tested with. It keeps a damaged status from taking all memory.
const maxComing = 5000

type statusPatterns struct{ time, unhealthy, group *regexp.Regexp }

// Before 1.30 the status is text for people, with a block for each group.
var thePatterns = sync.OnceValue(func() statusPatterns {
	return statusPatterns{
		time:      regexp.MustCompile(`(?m)^(?:time: ['"]?|Cluster-autoscaler status at )(\d{4}-\d\d-\d\d [\d:.]+ [+-]\d{4})`),
		unhealthy: regexp.MustCompile(`(?:Cluster-wide:\s+Health|clusterWide:\s+health:\s+status): +` + Unhealthy),
		group: regexp.MustCompile(`(?s)Name: +(\S+)\s+Health: +(\w+) \(ready=(\d+)(?: unready=(\d+))?[^\n]*` +
			`cloudProviderTarget=(\d+) \(minSize=\d+, maxSize=(\d+)\).*?ScaleUp: +(\w+)`),
	}
})

// ParseStatus returns as much of a status as it can read.
func ParseStatus(configMap *v1.ConfigMap) Status {
	text, patterns := configMap.Data["status"], thePatterns()
	status := Status{IsUnhealthy: patterns.unhealthy.MatchString(text)}
	if match := patterns.time.FindStringSubmatch(text); match != nil {
		status.Time, _ = time.Parse("2006-01-02 15:04:05.999999999 -0700", match[1])
	}
	var parsed struct {
		NodeGroups []Group `json:"nodeGroups"`
	}
	if yaml.Unmarshal([]byte(text), &parsed) == nil && len(parsed.NodeGroups) > 0 {
		status.Groups = parsed.NodeGroups
		return status
	}
	for _, match := range patterns.group.FindAllStringSubmatch(text, -1) {
		g := Group{Name: match[1]}
		g.Health.Status, g.ScaleUp.Status = match[2], match[7]
		g.Health.Nodes.Registered.Ready, _ = strconv.Atoi(match[3])
		g.Health.Nodes.Registered.Unready.Total, _ = strconv.Atoi(match[4])
		g.Health.Target, _ = strconv.Atoi(match[5])
		g.Health.MaxSize, _ = strconv.Atoi(match[6])
		status.Groups = append(status.Groups, g)
	}
	return status
}

// SeemsToOwn reports whether a node looks like one of a group's. Nothing in the API
// says so, but clouds name a group after its pool, or its nodes after the group.
func SeemsToOwn(group string, node *v1.Node) bool {
	if strings.HasPrefix(node.Name, strings.TrimSuffix(ShortName(group), "-grp")+"-") {
		return true
	}
	for key, value := range node.Labels {
		if IsNamedAfter(group, key, value) {
			return true
		}
	}
	return false
}

// IsNamedAfter reports whether a label seems to name a group.
func IsNamedAfter(group, key, value string) bool {
	name := ShortName(group)
	return value == name || (value != "" && nodeset.NamesPool(key) && strings.Contains("-"+name+"-", "-"+value+"-"))
}

// ShortName returns the last part of a group's name, which on some clouds is a URL.
func ShortName(group string) string { return path.Base(group) }
