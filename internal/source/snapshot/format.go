// Package snapshot writes a cluster to a file, and defines that file's format.
//
// A snapshot is a v1 List in JSON, with one item on each line. It has every kind of the
// catalog, cut down to the catalog's fields. After the items comes its [Summary]. The
// package dump reads it like any other List. It is a stored format: every later release
// must read what this one writes, and testdata/snapshots has a file of each version.
package snapshot

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

const (
	// Version is the format that this release writes, and the latest that it reads.
	Version = 1
	// summaryKey is the member of the List that holds the summary.
	summaryKey = "unschedwatch.io/snapshot"
	// Command is what messages tell people to run.
	Command = "unschedwatch snapshot cluster.json.gz"
)

// Summary is what a snapshot says of itself.
type Summary struct {
	Version int `json:"version"`
	// Time is when the last list ended.
	Time time.Time `json:"time"`
	// Kinds has each kind that the writer knew. One that it lacks was not saved.
	Kinds map[catalog.Kind]Outcome `json:"kinds"`
}

// Outcome says whether a kind was saved. A reader takes any other than [Whole] to mean that it was not.
type Outcome string

// The outcomes.
const (
	Whole     Outcome = "whole"
	Denied    Outcome = "denied"
	NotServed Outcome = "notServed"
	Failed    Outcome = "failed"
)

// Gap returns why the writer could not save a kind. It returns nil if it did, or had nothing to save.
func (s Summary) Gap(kind catalog.Kind) error {
	switch outcome := s.Kinds[kind]; outcome {
	case Whole, NotServed, "":
		return nil
	default:
		return fmt.Errorf("%s could not be saved in the snapshot (%s)", kind, outcome)
	}
}

// SummaryOf returns the summary in the JSON of a List, or nil if that is no snapshot.
func SummaryOf(list []byte) (*Summary, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(list, &members, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil || members[summaryKey] == nil {
		return nil, err
	}
	var head struct { // A later format may give the other fields other types.
		Version int `json:"version"`
	}
	summary := &Summary{}
	switch err := json.Unmarshal(members[summaryKey], &head); {
	case head.Version > Version:
		return nil, fmt.Errorf("this snapshot has the format %d, and this release reads up to %d; upgrade unschedwatch", head.Version, Version)
	case cmp.Or(err, json.Unmarshal(members[summaryKey], summary)) != nil, summary.Version < 1, summary.Time.IsZero():
		return nil, fmt.Errorf("the snapshot's %q is damaged: it needs a version, an RFC 3339 time and kinds", summaryKey)
	}
	return summary, nil
}
