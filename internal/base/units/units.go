// Package units writes counts, and amounts of a resource as people do.
package units

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// IsBytes reports whether a resource is counted in bytes.
func IsBytes(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || name == v1.ResourceStorage || strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

// unit is a suffix of quantities, such as "m" or "Gi".
type unit struct {
	suffix string
	// size is in thousandths.
	size float64
}

// unitsOf returns those in which people write a resource, the largest first. For bytes
// none is smaller than Mi, as a node's memory in Ki is hard to read.
func unitsOf(name v1.ResourceName) []unit {
	if IsBytes(name) {
		return []unit{{"Ti", 1000 << 40}, {"Gi", 1000 << 30}, {"G", 1e12}, {"Mi", 1000 << 20}}
	}
	return []unit{{"", 1000}, {"m", 1}}
}

// Up writes what is needed or lacking, so that rounding never hides a shortfall.
func Up(name v1.ResourceName, q resource.Quantity) string { return write(name, q, math.Ceil) }

// Down writes what is there.
func Down(name v1.ResourceName, q resource.Quantity) string { return write(name, q, math.Floor) }

// RoundUp returns the amount that [Up] writes.
func RoundUp(name v1.ResourceName, q resource.Quantity) resource.Quantity {
	return resource.MustParse(Up(name, q))
}

// Round returns the largest amount that is at most some whole units, such as cores or bytes, and that
// people would write in a request. It gives up less than a tenth, unless the amount is tiny.
func Round(name v1.ResourceName, whole float64) resource.Quantity {
	const tolerance = 1 + 1e-9
	largestStep := func(steps ...float64) float64 {
		for _, step := range steps {
			if 10*step <= whole*tolerance {
				return step
			}
		}
		return steps[len(steps)-1]
	}
	down := func(step float64) float64 { return max(0, math.Floor(whole*tolerance/step)*step) }
	const mi = 1 << 20
	switch {
	case name == v1.ResourceCPU:
		return *resource.NewMilliQuantity(int64(math.Round(1000*down(largestStep(1, 0.1, 0.05, 0.01, 0.001)))), resource.DecimalSI)
	case strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix):
		page, _ := Parse(strings.TrimPrefix(string(name), v1.ResourceHugePagesPrefix))
		return *resource.NewQuantity(int64(down(max(1, page.AsApproximateFloat64()))), resource.BinarySI)
	case IsBytes(name):
		return *resource.NewQuantity(int64(down(largestStep(1024*mi, 256*mi, 64*mi, 16*mi, mi))), resource.BinarySI)
	default:
		return *resource.NewQuantity(int64(down(1)), resource.DecimalSI)
	}
}

// write uses the largest unit that is exact, and failing that rounds to the smallest.
func write(name v1.ResourceName, q resource.Quantity, round func(float64) float64) string {
	all := unitsOf(name)
	thousandths := math.Round(q.AsApproximateFloat64() * 1000)
	isExact := func(u unit) bool { return math.Mod(thousandths, u.size) == 0 }
	if smallest := all[len(all)-1].size; !slices.ContainsFunc(all, isExact) {
		thousandths = round(thousandths/smallest) * smallest
	}
	if thousandths == 0 {
		return "0"
	}
	u := all[max(0, slices.IndexFunc(all, isExact))]
	return fmt.Sprintf("%.0f%s", thousandths/u.size, u.suffix)
}

// maxDigits bounds the length of a quantity and its exponent. No real amount comes near it.
const maxDigits = 1000

// Parse is [resource.ParseQuantity], but refuses a number such as 1e99999999,
// which would take hours to parse or to compare with another.
func Parse(text string) (resource.Quantity, error) {
	exponent := int64(0)
	if at := strings.LastIndexAny(text, "eE"); at >= 0 {
		exponent, _ = strconv.ParseInt(text[at+1:], 10, 64) // It is 0 for a suffix, and a limit if out of range.
	}
	if len(text) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
		return resource.Quantity{}, errors.New("the amount is out of range")
	}
	amount, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, errors.New("write an amount like 500m, 2 or 4Gi")
	}
	return amount, nil
}

// Plus returns a + b.
func Plus(a, b resource.Quantity) resource.Quantity {
	sum := a.DeepCopy()
	sum.Add(b)
	return sum
}

// Minus returns a - b.
func Minus(a, b resource.Quantity) resource.Quantity {
	difference := a.DeepCopy()
	difference.Sub(b)
	return difference
}

// Count writes "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List writes "a, b and c".
func List(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

// ListFirst is like [List], but of more names than most it writes the first ones "and 7 more".
func ListFirst(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return List(names)
}

// Quote passes on another component's message, cut to the length of a few lines.
func Quote(message string) string {
	const maxRunes = 400
	runes := []rune(strings.TrimRight(strings.TrimSpace(message), "."))
	if len(runes) > maxRunes {
		runes = append(runes[:maxRunes], []rune("...")...)
	}
	return `"` + string(runes) + `"`
}

// ClockTime writes a time of day, in UTC.
func ClockTime(t time.Time) string { return t.UTC().Format("15:04:05 MST") }
