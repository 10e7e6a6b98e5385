package wire

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// A watch event has its type and a RawExtension, whose one field is magic and an envelope.
const (
	eventTypeField   = 1
	eventObjectField = 2
	rawField         = 1
)

// SplitEvent returns the type of a watch event, and its object in an envelope. That shares memory with event.
func SplitEvent(event []byte) (eventType string, envelope []byte, err error) {
	name, typeErr := field(event, eventTypeField)
	extension, objectErr := field(event, eventObjectField)
	envelope, rawErr := field(extension, rawField)
	return string(name), envelope, errors.Join(typeErr, objectErr, rawErr)
}

// Unwrap returns the object in an envelope, with which it shares memory.
func Unwrap(envelope []byte) ([]byte, error) {
	message, isProtobuf := bytes.CutPrefix(envelope, []byte(magic))
	if !isProtobuf {
		return nil, errors.New("the object is not in protobuf")
	}
	return field(message, contentField)
}

// field returns the content of a field that has a length. It is an error if the message lacks it.
func field(message []byte, want protowire.Number) ([]byte, error) {
	for {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		if number == want && kind == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(message)
			content, _ := protowire.ConsumeBytes(message[tagLength:])
			return content, nil
		}
		message = message[length:]
	}
}
