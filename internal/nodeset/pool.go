package nodeset

import "strings"

// NamesPool reports whether the labels with this key seem to name a node's pool, as
// karpenter.sh/nodepool, eks.amazonaws.com/nodegroup and agentpool do.
func NamesPool(key string) bool {
	key = strings.ToLower(key)
	return strings.HasSuffix(key, "pool") || strings.HasSuffix(key, "group") || strings.HasSuffix(key, "group-name")
}
