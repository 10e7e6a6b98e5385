package dump

import (
	"errors"
	"fmt"
	"path"
	"regexp"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/internal/base/filetree"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// What a file's name says of it.
var (
	dumpName  = regexp.MustCompile(`(?i)\.(?:json|jsonl|ndjson|yaml|yml)(?:\.gz)?$`)
	plainName = regexp.MustCompile(`(?i)(?:\.txt|^[^.]*)(?:\.gz)?$`)
	logName   = regexp.MustCompile(`(?i)(?:\.logs?(?:\.\d[^/]*)?|(?:^|/)logs\.txt)(?:\.gz)?$`)
	podsName  = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:pods|nodes)(?:[^a-z]|$)`)
)

// What the start of a file says of it, in JSON or in YAML, even if it cannot be parsed.
var (
	objectStart = regexp.MustCompile(`^[\s\[{"-]*(?:apiVersion|kind|items|metadata)"?:`)
	listStart   = regexp.MustCompile(`^[\s{"-]*(?:apiVersion"?: *"?v1[\s",]+)?(?:items"?:|kind"?: *"?\w*List\b)`)
	hasObject   = regexp.MustCompile(`\b(?:apiVersion|kind|items|metadata)"?:`)
	// hasPods matches a pod, a node, a list of them or one of any kinds, but no reference to a pod.
	hasPods = regexp.MustCompile(`\bkind"?: *"?(?:(?:Pod|Node)List\b|(?:Pod|Node)[\s",]+(?:apiVersion"?: *"?v1[\s",]+)?metadata)|apiVersion"?: *"?v1[\s",]+items"?:`)
)

var errIsLog = errors.New("it is a log, which may quote objects as they once were")

// memberCount counts the files of one input.
type memberCount struct {
	read, passedOver int
	// archives are among those that were passed over.
	archives []string
}

func (c *memberCount) passOver(f filetree.File, why error) {
	klog.V(1).InfoS("Passed over a file", "file", f.Path, "why", why)
	c.passedOver++
	if errors.Is(why, filetree.ErrArchive) {
		c.archives = append(c.archives, f.Name)
	}
}

func (c *memberCount) describePassedOver() string {
	if c.passedOver == 0 {
		return "it has no files"
	}
	text := fmt.Sprintf("passed over %s (-v 1 names each)", units.Count(c.passedOver, "unrelated file"))
	if len(c.archives) > 0 {
		text += fmt.Sprintf(", with %s such as %s; an archive is read only if it is given by name", units.Count(len(c.archives), "archive"), c.archives[0])
	}
	return text
}

// readMember reads a file within a folder or an archive, whatever its name. It passes over one
// that is unrelated, warns of a damaged one, and fails if that may have held pods or nodes.
func (s *Reader) readMember(f filetree.File, count *memberCount) error {
	at := locate(f.Path)
	m := member{name: f.Name, at: at}
	switch {
	case errors.Is(f.Err, filetree.ErrHidden), errors.Is(f.Err, filetree.ErrArchive):
		count.passOver(f, f.Err)
		return nil
	case s.visitsOnly() && !m.isNamedAsDump():
		count.passOver(f, errors.New("it is not named as JSON or YAML"))
		return nil
	}
	s.bundle.add(at)
	if at.layout == troubleshoot {
		s.file.itemKind = at.kind
	}
	var t *text
	err := f.Err
	if err == nil {
		t = newText(f.Content)
		m.head, err = t.start()
	}
	switch {
	case at.isErrorReport:
		s.noteErrorReport(at, m.head)
		return nil
	case logName.MatchString(f.Name) && !m.isNamedForPods() && !listStart.Match(m.head):
		count.passOver(f, errIsLog)
		return nil
	case err == nil && !m.isNamedAsDump() && !hasObject.Match(m.head):
		err = errNoObjects
	case err == nil:
		err = s.readText(t, m.head)
	}

	switch {
	case err == nil:
		count.read++
	case errors.Is(err, errEmpty) && at.layout == troubleshoot && at.kind == "Node":
		s.bundle.emptyNodes = f.Path
	case s.visitsOnly() && !errors.Is(err, errNoObjects), errors.Is(err, errTooMany), s.file.kinds.HasAny("Pod", "Node"), m.hasLostPods(err):
		return err
	case s.file.objects > 0, m.mayMatter(err):
		s.warn(fmt.Sprintf("%s could not be read in full: %v", f.Path, err), append(sets.List(s.file.kinds), at.kindInBundle())...)
	default:
		count.passOver(f, err)
	}
	return nil
}

// member is what there is to judge a file by, if it cannot be read.
type member struct {
	name string
	at   place
	// head is nil if the file could not be opened.
	head []byte
}

func (m member) isNamedAsDump() bool { return dumpName.MatchString(m.name) }

func (m member) isNamedForPods() bool { return podsName.MatchString(path.Base(m.name)) }

// mayBeDump is false of a web page or a README, though it may show a pod.
func (m member) mayBeDump() bool {
	return m.isNamedAsDump() || plainName.MatchString(path.Base(m.name)) || objectStart.Match(m.head)
}

// showsPods goes by the content, unless a bundle's layout says better what the file holds.
func (m member) showsPods() bool { return m.at.layout == noLayout && hasPods.Match(m.head) }

// hasLostPods reports whether a file that failed with err was one of pods or nodes.
func (m member) hasLostPods(err error) bool {
	byPath := isPodOrNode(m.at.kindInBundle()) || (isPodOrNode(m.at.kind) && isDamage(err))
	return byPath || (m.showsPods() && m.mayBeDump() && !errors.Is(err, errNoObjects))
}

// mayMatter reports whether a file that failed with err is worth naming.
func (m member) mayMatter(err error) bool {
	switch {
	case m.showsPods(), m.at.kindInBundle() != "":
		return true
	case m.isNamedAsDump():
		return isDamage(err) || m.isNamedForPods()
	case m.head == nil:
		return m.mayBeDump() && !errors.Is(err, filetree.ErrNotRegular)
	default:
		return isDamage(err) && objectStart.Match(m.head)
	}
}

// isDamage is false of the errors of a sound file that holds something else than Kubernetes objects.
func isDamage(err error) bool {
	return !errors.Is(err, errNoObjects) && !errors.Is(err, errNoKind) && !errors.Is(err, errNotAnObject)
}
