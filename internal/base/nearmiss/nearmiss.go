// Package nearmiss finds the name that was probably meant by one that matches nothing.
//
// It tells a typo from a sibling. "genral" is a typo for "general", but "us-east-1d"
// is no typo for "us-east-1a", nor "gp2" for "gp3": those may well have been meant.
package nearmiss

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// Of returns the one of known that written is a typo for. It returns false if
// there is none, if two are equally near, or if written is itself known.
func Of(written string, known iter.Seq[string]) (intended string, ok bool) {
	nearest := noTypo
	for name := range known {
		switch d := distance(written, name); {
		case name == written:
			return "", false
		case d < nearest:
			intended, nearest, ok = name, d, true
		case d == nearest && name != intended:
			ok = false
		}
	}
	return intended, ok
}

// The distances, other than a number of edits, which are 1 or 2.
const (
	sameLetters = 0
	otherPrefix = 3
	noTypo      = 4
)

func distance(written, name string) int {
	a, b := words(written), words(name)
	if strings.Join(a, "") == strings.Join(b, "") || synonym(written) == name {
		return sameLetters
	}
	if edits := editsInOneWord(a, b); edits > 0 {
		return edits
	}
	if strings.Contains(written+name, "/") && afterPrefix(written) == afterPrefix(name) && !isVendorResource(written, name) {
		return otherPrefix
	}
	return noTypo
}

// words splits a name at its punctuation, and drops its case.
func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func afterPrefix(name string) string { return name[strings.LastIndex(name, "/")+1:] }

// isVendorResource reports whether two names are like amd.com/gpu and nvidia.com/gpu.
func isVendorResource(a, b string) bool {
	isOwn := func(name string) bool {
		return !strings.Contains(name, "/") || strings.Contains(name, "kubernetes.io/")
	}
	return !isOwn(a) && !isOwn(b)
}

// synonym gives Kubernetes' own word for what is called otherwise elsewhere.
func synonym(name string) string {
	switch name {
	case "x86_64", "x86-64", "x64":
		return "amd64"
	case "aarch64":
		return "arm64"
	case "node-role.kubernetes.io/master":
		return "node-role.kubernetes.io/control-plane"
	default:
		return name
	}
}

// editsInOneWord returns the edits by which the names differ, or 0 if that is not a
// typo: if they differ in several words, or in one that is short or has a digit.
func editsInOneWord(a, b []string) int {
	if len(a) != len(b) {
		return 0
	}
	edits := 0
	for i := range a {
		if a[i] == b[i] {
			continue
		}
		if edits > 0 || strings.ContainsAny(a[i]+b[i], "0123456789") || a[i] == "x"+b[i] || b[i] == "x"+a[i] { // As in xlarge.
			return 0
		}
		longest := max(len(a[i]), len(b[i]))
		if edits = editDistance(a[i], b[i]); edits > min(2, longest/4) {
			return 0
		}
	}
	return edits
}

// editDistance counts insertions, deletions, replacements, and swaps of neighbours.
func editDistance(a, b string) int {
	var beforeLast []int
	last := make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row := slices.Repeat([]int{i}, len(b)+1)
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = last[j-1]
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], beforeLast[j-2]+1)
			}
		}
		beforeLast, last = last, row
	}
	return last[len(b)]
}
