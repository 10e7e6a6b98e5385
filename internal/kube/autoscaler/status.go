package autoscaler

import (
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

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

// Group is a node group in Cluster Autoscaler's status.
type Group struct {
	Name   string `json:"name"`
	Health struct {
		Target  int `json:"cloudProviderTarget"`
		MaxSize int `json:"maxSize"`
	} `json:"health"`
	ScaleUp struct {
		Status      string `json:"status"`
		BackoffInfo struct {
			ErrorMessage string `json:"errorMessage"`
		} `json:"backoffInfo"`
	} `json:"scaleUp"`
}

// IsAtMaximum reports whether the group may not grow.
func (g Group) IsAtMaximum() bool { return g.Health.MaxSize > 0 && g.Health.Target >= g.Health.MaxSize }

// Before 1.30 the status is text for people, with a block for each group.
var groupInText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)Name: +(\S+)\s+Health:[^\n]*cloudProviderTarget=(\d+) \(minSize=\d+, maxSize=(\d+)\).*?ScaleUp: +(\w+)`)
})

// ParseStatus returns the node groups, or none if it cannot read the status.
func ParseStatus(status *v1.ConfigMap) []Group {
	text := status.Data["status"]
	var parsed struct {
		NodeGroups []Group `json:"nodeGroups"`
	}
	if yaml.Unmarshal([]byte(text), &parsed) == nil && len(parsed.NodeGroups) > 0 {
		return parsed.NodeGroups
	}
	var groups []Group
	for _, match := range groupInText().FindAllStringSubmatch(text, -1) {
		g := Group{Name: match[1]}
		g.Health.Target, _ = strconv.Atoi(match[2])
		g.Health.MaxSize, _ = strconv.Atoi(match[3])
		g.ScaleUp.Status = match[4]
		groups = append(groups, g)
	}
	return groups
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
