// Package units writes counts, and amounts of a resource so that people can compare them.
package units

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// IsBytes reports whether a resource is counted in bytes.
func IsBytes(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

// Unit is a suffix of quantities, such as "m" or "Gi". It rounds what it writes to whole numbers.
type Unit struct {
	suffix string
	// size is in thousandths.
	size float64
}

// For returns one unit in which to write all of amounts. It is the largest that is
// exact for each, but for bytes no smaller than Mi, as a node's memory in Ki is hard to read.
func For(name v1.ResourceName, amounts ...resource.Quantity) Unit {
	large, small := Unit{"", 1000}, Unit{"m", 1}
	if IsBytes(name) {
		large, small = Unit{"Gi", 1000 << 30}, Unit{"Mi", 1000 << 20}
	}
	if slices.ContainsFunc(amounts, func(q resource.Quantity) bool { return math.Mod(thousandths(q), large.size) != 0 }) {
		return small
	}
	return large
}

func thousandths(q resource.Quantity) float64 { return math.Round(q.AsApproximateFloat64() * 1000) }

// Up is for what is needed or lacking, so that rounding never hides a shortfall.
func (u Unit) Up(q resource.Quantity) string { return u.write(math.Ceil(thousandths(q) / u.size)) }

// Down is for what is there.
func (u Unit) Down(q resource.Quantity) string { return u.write(math.Floor(thousandths(q) / u.size)) }

func (u Unit) write(count float64) string {
	if count == 0 {
		return "0"
	}
	return fmt.Sprintf("%.0f%s", count, u.suffix)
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
