package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A reply is magic and an envelope, whose field 2 is the object. In a list of any
// kind, field 1 is the ListMeta and field 2 repeats for the items.
const (
	magic        = "k8s\x00"
	contentField = 2
	metaField    = 1
	itemField    = 2
)

// IsProtobuf reports whether a reply is in protobuf, without reading past its start.
func IsProtobuf(reply *bufio.Reader) bool {
	start, _ := reply.Peek(len(magic))
	return string(start) == magic
}

// ReadList reads a list in protobuf, and holds only one item at a time. visit must
// not keep the bytes that it gets. A reply that is cut off is an error.
func ReadList(reply *bufio.Reader, visit func(item []byte) error) (meta metav1.ListMeta, err error) {
	if _, err := reply.Discard(len(magic)); err != nil {
		return meta, err
	}
	complete := false
	err = eachField(reply, func(number protowire.Number, content *io.LimitedReader) error {
		if number != contentField {
			return nil
		}
		complete = true
		var value bytes.Buffer // It grows as bytes arrive, so a false length costs no memory.
		return eachField(bufio.NewReader(content), func(number protowire.Number, content *io.LimitedReader) error {
			value.Reset()
			switch _, err := value.ReadFrom(content); {
			case err != nil:
				return err
			case content.N > 0:
				return io.ErrUnexpectedEOF
			case number == metaField:
				return meta.Unmarshal(value.Bytes())
			case number == itemField:
				return visit(value.Bytes())
			default:
				return nil
			}
		})
	})
	if err == nil && !complete {
		err = io.ErrUnexpectedEOF
	}
	return meta, err
}

// eachField reads a message whose fields all have a length. It skips what read leaves.
func eachField(in *bufio.Reader, read func(protowire.Number, *io.LimitedReader) error) error {
	for {
		tag, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		length, err := binary.ReadUvarint(in)
		if err != nil {
			return cutOff(err)
		}
		number, kind := protowire.DecodeTag(tag)
		content := &io.LimitedReader{R: in, N: int64(length)}
		if kind != protowire.BytesType || content.N < 0 {
			return fmt.Errorf("field %d of the reply is not part of a list in protobuf", number)
		}
		if err := read(number, content); err != nil {
			return err
		}
		if content.N > 0 {
			if _, err := io.CopyN(io.Discard, in, content.N); err != nil {
				return cutOff(err)
			}
		}
	}
}

func cutOff(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
