package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	// kubectl cluster-info dump puts container logs between these lines.
	logsStart = "==== START logs for "
	logsEnd   = "==== END logs for "
)

var (
	errTooLarge = fmt.Errorf("one object is larger than the limit of %d MiB", maxObjectBytes>>20)
	errTooDeep  = fmt.Errorf("nesting is deeper than the limit of %d", maxDepth)
)

// scanner finds where JSON values and lines end, within the limits, and counts
// lines. It leaves the checking of syntax to the decoder.
type scanner struct {
	in   *bufio.Reader
	line int
}

// peek skips white space and returns the next byte without taking it.
func (sc *scanner) peek() (byte, error) {
	for {
		b, err := sc.in.ReadByte()
		switch {
		case err != nil:
			return 0, err
		case b == '\n':
			sc.line++
		case b != ' ' && b != '\t' && b != '\r':
			return b, sc.in.UnreadByte()
		}
	}
}

// accept takes the next byte if it is want. The input must not end here.
func (sc *scanner) accept(want byte) (bool, error) {
	b, err := sc.peek()
	if err != nil || b != want {
		return false, cutOff(err)
	}
	_, err = sc.in.Discard(1)
	return true, err
}

func (sc *scanner) expect(want byte) error {
	ok, err := sc.accept(want)
	if err == nil && !ok {
		got, _ := sc.peek()
		return fmt.Errorf("bad JSON: found %q where %q belongs", got, want)
	}
	return err
}

// each calls element for each element of the array or object that opens here.
func (sc *scanner) each(open, closing byte, element func() error) error {
	if err := sc.expect(open); err != nil {
		return err
	}
	for first := true; ; first = false {
		if closed, err := sc.accept(closing); closed || err != nil {
			return err
		}
		if !first {
			if err := sc.expect(','); err != nil {
				return err
			}
		}
		if err := element(); err != nil {
			return err
		}
	}
}

// value appends the next JSON value to out, without its indentation.
func (sc *scanner) value(out []byte) ([]byte, error) {
	if _, err := sc.peek(); err != nil {
		return nil, cutOff(err)
	}
	depth, inString, escaped := 0, false, false
	for {
		if _, err := sc.in.Peek(1); err != nil {
			return nil, cutOff(err)
		}
		chunk, _ := sc.in.Peek(sc.in.Buffered())
		for i := 0; i < len(chunk); i++ {
			b := chunk[i]
			switch {
			case escaped:
				escaped = false
			case inString && b != '"' && b != '\\':
				run := textRun(chunk[i:])
				out = append(out, run...)
				i += len(run) - 1
				continue
			case inString:
				escaped, inString = b == '\\', b != '"'
			case depth == 0 && (b == ',' || b == '}' || b == ']' || b == ':'):
				_, err := sc.in.Discard(i)
				return out, err
			case b == '"':
				inString = true
			case b == '\n', b == ' ', b == '\t', b == '\r':
				if b == '\n' {
					sc.line++
				}
				for i+1 < len(chunk) && chunk[i+1] == ' ' { // Indentation is half of what kubectl writes.
					i++
				}
				if len(out) > 0 && out[len(out)-1] == ' ' {
					continue
				}
				b = ' '
			case b == '{' || b == '[':
				if depth++; depth > maxDepth {
					return nil, errTooDeep
				}
			case b == '}' || b == ']':
				if depth--; depth == 0 {
					_, err := sc.in.Discard(i + 1)
					return append(out, b), err
				}
			}
			out = append(out, b)
		}
		if len(out) > maxObjectBytes {
			return nil, errTooLarge
		}
		if _, err := sc.in.Discard(len(chunk)); err != nil {
			return nil, err
		}
	}
}

// textRun returns the start of text, up to the first quote or backslash.
func textRun(text []byte) []byte {
	for i, b := range text {
		if b == '"' || b == '\\' {
			return text[:i]
		}
	}
	return text
}

func (sc *scanner) startsWith(prefix string) bool {
	head, _ := sc.in.Peek(len(prefix))
	return string(head) == prefix
}

// readLine returns the next line with its ending, if it has one.
func (sc *scanner) readLine() ([]byte, error) {
	var line []byte
	for {
		part, err := sc.in.ReadSlice('\n')
		if line = append(line, part...); len(line) > maxObjectBytes {
			return nil, errTooLarge
		}
		if err == nil {
			sc.line++
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// skipLogs skips one container's logs. If they lack a final line break, the end
// marker does not start its line.
func (sc *scanner) skipLogs() error {
	start, err := sc.readLine()
	if err != nil {
		return cutOff(err)
	}
	end := append([]byte(logsEnd), bytes.TrimSpace(start[len(logsStart):])...)
	for {
		line, err := sc.readLine()
		if bytes.HasSuffix(bytes.TrimSpace(line), end) {
			return nil
		}
		if err != nil && !errors.Is(err, errTooLarge) {
			return cutOff(err)
		}
	}
}

func cutOff(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
