package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The starts of the lines that come among kubectl's objects. Warnings, errors and klog's lines
// are from its stderr, which a shell may have sent to the same file.
const (
	logsStart     = "==== START logs for "
	logsEnd       = "==== END logs for "
	warningStart  = "Warning: "
	errorStart    = "Error from server"
	byteOrderMark = "\ufeff" // It starts a line where files were joined.
)

var klogStart = regexp.MustCompile(`^[IWE]\d{4} \d\d:\d\d:\d\d\.`)

// text is an input as numbered lines of UTF-8, without kubectl's warnings and the
// container logs of "kubectl cluster-info dump".
type text struct {
	in *bufio.Reader
	// line is the number of the line that was read last, and midLine is set if it has not ended.
	line    int
	midLine bool

	// For Read: the rest of the line, the size of the object so far, and the first error other than the end.
	unread  []byte
	size    int
	failure error
}

func newText(r io.Reader) *text {
	return &text{in: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10)}
}

// start returns a copy of the first few pages, from the first line that is not left out.
func (t *text) start() ([]byte, error) {
	if err := t.skipOtherOutput(); err != nil {
		return nil, atLine(t.line, err)
	}
	head, _ := t.in.Peek(t.in.Size()) // The next read meets the same error.
	return append([]byte{}, head...), nil
}

// Read is for JSON. It gives one line at a time, so that line tells where the decoder
// is. It leaves out the indentation, which is half of what kubectl writes.
func (t *text) Read(into []byte) (int, error) {
	for len(t.unread) == 0 && t.failure == nil {
		startsLine := !t.midLine
		if t.unread, t.failure = t.next(); startsLine {
			t.unread = bytes.TrimLeft(t.unread, " ")
		}
		if t.size += len(t.unread); t.size > maxObjectBytes {
			t.failure = errTooLarge
		}
	}
	n, err := copy(into, t.unread), t.failure
	if t.unread = t.unread[n:]; errors.Is(err, io.EOF) {
		t.failure = nil
	}
	return n, err
}

// startObject applies the limit on size afresh, and returns the line.
func (t *text) startObject() int {
	t.size = 0
	return t.line
}

// next returns the next line or, of a long line, the next piece. It is valid until the next call.
func (t *text) next() ([]byte, error) {
	if err := t.skipOtherOutput(); err != nil {
		return nil, err
	}
	return t.readPiece()
}

func (t *text) readPiece() ([]byte, error) {
	piece, err := t.in.ReadSlice('\n')
	if len(piece) == 0 {
		return nil, err
	}
	if !t.midLine {
		t.line++
	}
	t.midLine = err != nil
	return piece, nil
}

func (t *text) skipOtherOutput() (err error) {
	for err == nil && !t.midLine {
		switch head, _ := t.in.Peek(len(logsStart)); {
		case len(head) == 0 || head[0] == ' ': // As most lines do.
			return nil
		case bytes.HasPrefix(head, []byte(byteOrderMark)):
			_, err = t.in.Discard(len(byteOrderMark))
		case bytes.HasPrefix(head, []byte(warningStart)), klogStart.Match(head):
			_, err = t.readPiece()
		case bytes.HasPrefix(head, []byte(errorStart)):
			line, _ := t.readPiece()
			err = fmt.Errorf("%w: %s", errFromServer, bytes.TrimSpace(line))
		case bytes.HasPrefix(head, []byte(logsStart)):
			err = t.skipLogs()
		default:
			return nil
		}
	}
	return err
}

// skipLogs skips one container's logs. If they lack a final line break, the end
// mark does not start its line, and may lie across two pieces.
func (t *text) skipLogs() error {
	piece, err := t.readPiece()
	end := append([]byte(logsEnd), bytes.TrimSpace(piece[len(logsStart):])...)
	var tail []byte
	for err == nil && !bytes.HasSuffix(bytes.TrimSpace(tail), end) {
		piece, err = t.readPiece()
		tail = append(tail[max(0, len(tail)-len(end)):], piece...)
	}
	if errors.Is(err, io.EOF) {
		return errCutOff
	}
	return err
}
