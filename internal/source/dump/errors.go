package dump

import (
	"errors"
	"fmt"
	"io"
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
	errTextAbove   = errors.New("other text comes before the objects, such as a prompt, a comment or a Markdown fence")
	errTable       = errors.New("this is kubectl's table or describe output, which lacks the conditions")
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
