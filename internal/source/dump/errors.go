package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

// Limits, which docs/dumps.md states. The API server stores no object over 1.5
// MiB, and pods nest about 15 deep.
const (
	maxObjectBytes = 16 << 20
	maxDepth       = 200
	maxKept        = 1_000_000
)

var (
	errTooLarge    = fmt.Errorf("one object is larger than the limit of %d MiB", maxObjectBytes>>20)
	errTooDeep     = fmt.Errorf("nesting is deeper than the limit of %d", maxDepth)
	errTooMany     = fmt.Errorf("there are more objects to keep than the limit of %d", maxKept)
	errCutOff      = errors.New("the file is cut off")
	errEmpty       = errors.New("the file is empty")
	errNoObjects   = errors.New("the file holds no Kubernetes object")
	errNoKind      = errors.New("the object that starts here has no kind")
	errNotAnObject = errors.New("found no object where one belongs")
	errTextAbove   = errors.New("other text comes before the objects, such as a prompt, a comment or a Markdown fence; remove it")
	errTable       = errors.New("this is kubectl's table or describe output, which lacks the conditions")
	errBadJSON     = errors.New("bad JSON")
	errBadYAML     = errors.New("bad YAML")
	errFromServer  = errors.New("kubectl failed while it saved this")
	errPacked      = errors.New("only tar, gzip and zip files are read")
	errNotText     = errors.New("this is neither a tar, gzip or zip file, nor text in UTF-8 or in UTF-16 with a byte order mark")
)

// lineError is an error with the line that it is about.
type lineError struct {
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

func (e lineError) Unwrap() error { return e.err }

// atLine gives err a line, unless it is nil. One that has a line loses what a decoder has wrapped it in.
func atLine(line int, err error) error {
	switch located, hasLine := errors.AsType[lineError](err); {
	case err == nil:
		return nil
	case hasLine:
		return located
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errCutOff
	}
	return lineError{max(line, 1), err}
}

// saveAgain ends the errors of a file that has lost some of its content, or never had any.
const saveAgain = "; save it again with: " + snapshot.Command

// advice returns what to add to the error of a file. Other errors say themselves what to correct.
func (s *Reader) advice(err error) string {
	isAny := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case s.visitsOnly():
		return ""
	case isAny(errBadJSON, errBadYAML):
		return "; correct that, or save it again with: " + snapshot.Command
	case isAny(errCutOff, errEmpty, errNoObjects, errNotAnObject, errNotText, errTable, errFromServer):
		return saveAgain
	default:
		return ""
	}
}

// unpackingCommand recognises, by the start of a file, the archives that are not read.
func unpackingCommand(head []byte) string {
	for magic, command := range map[string]string{
		"\xfd7zXZ\x00": "tar -xf or unxz", "\x28\xb5\x2f\xfd": "tar -xf or unzstd", "BZh91AY&SY": "tar -xf or bunzip2",
		"7z\xbc\xaf\x27\x1c": "7z x", "Rar!\x1a\x07": "unrar x",
	} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return command
		}
	}
	return ""
}
