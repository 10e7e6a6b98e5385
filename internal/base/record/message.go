package record

import (
	"fmt"
	"strings"
)

// NodesCounted returns how many nodes the scheduler knew when it wrote a verdict's message, if that tells.
func NodesCounted(message string) (count int, known bool) {
	_, err := fmt.Sscanf(message, "0/%d nodes", &count)
	return count, err == nil || strings.HasPrefix(message, "no nodes available")
}
