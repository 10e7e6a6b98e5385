package main

import (
	"fmt"
	"slices"
	"time"
)

// samples holds the results of repeated runs, by what was measured.
type samples map[string][]float64

func (s samples) add(name string, value float64) { s[name] = append(s[name], value) }

func (s samples) median(name string) float64 { return quantile(s[name], 0.5) }

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

type unit func(float64) string

func bytes(n float64) string {
	if n < 1e6 {
		return fmt.Sprintf("%.1f kB", n/1e3)
	}
	return fmt.Sprintf("%.0f MB", n/1e6)
}

func seconds(s float64) string {
	if s >= 1000 {
		return fmt.Sprintf("%.0f min", s/60)
	}
	for _, u := range []struct {
		name string
		size time.Duration
	}{{"s", time.Second}, {"ms", time.Millisecond}} {
		if s >= u.size.Seconds() {
			return fmt.Sprintf("%.3g %s", s/u.size.Seconds(), u.name)
		}
	}
	return fmt.Sprintf("%.3g µs", s*1e6)
}

func perSecond(n float64) string { return fmt.Sprintf("%.0f/s", n) }

func whole(n float64) string { return fmt.Sprintf("%.0f", n) }

func count(n float64) string { return fmt.Sprintf("%.4g", n) }

// target bounds the ratio of ours to the baseline. The zero target is none.
type target struct{ least, most float64 }

func atMost(ratio float64) target { return target{most: ratio} }

func (t target) judge(ratio float64) string {
	text := "≤ " + formatRatio(t.most)
	switch {
	case t == target{}:
		return ""
	case t.least > 0:
		text = "≥ " + formatRatio(t.least)
	}
	if ratio < t.least || (t.most > 0 && ratio > t.most) {
		text += ", **missed**"
	}
	return text
}

func formatRatio(ratio float64) string {
	switch {
	case ratio < 0.1:
		return fmt.Sprintf("1/%.0f", 1/ratio)
	case ratio < 0.5:
		return fmt.Sprintf("1/%.2g", 1/ratio)
	default:
		return fmt.Sprintf("%.3g", ratio)
	}
}

const tableHeader = "| Work | Ours | Baseline | Ratio | Target |\n|---|---|---|---|---|"

func printRow(work string, ours float64, baselineName string, baseline float64, format unit, t target) {
	fmt.Printf("| %s | %s | %s: %s | %s | %s |\n", work, format(ours), baselineName, format(baseline), formatRatio(ours/baseline), t.judge(ours/baseline))
}
