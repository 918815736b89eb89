package mapping

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/lockstep/lockstep/connect"
)

// Look is what the bytes of a message seem to be, for telling the user of the
// wrong converter about the right one.
type Look uint8

// The looks of a message.
const (
	Unrecognized Look = iota
	PlainJSON
	EnvelopedJSON
	Text
	FramedJSON
	FramedBinary
	AvroFile
)

// LookOf judges a message, mostly by its first kilobyte.
func LookOf(raw []byte) Look {
	const framing = 5
	head := raw[:min(len(raw), 1024)]
	text := bytes.TrimLeft(head, "\ufeff \t\r\n")
	switch {
	case len(head) > framing && head[0] == 0 && bytes.HasPrefix(head[framing:], []byte(`{"`)):
		return FramedJSON
	case len(head) > framing && head[0] == 0:
		return FramedBinary
	case bytes.HasPrefix(head, []byte("Obj\x01")):
		return AvroFile
	case len(text) == 0:
		return Unrecognized
	case text[0] == '{' && (bytes.Contains(text, []byte(`"schema"`)) && bytes.Contains(raw, []byte(`"payload"`))):
		return EnvelopedJSON
	case text[0] == '{' || text[0] == '[':
		return PlainJSON
	case utf8.Valid(raw) && !bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
		return Text
	}
	return Unrecognized
}

// advice has a verb for the converter's key.
var advice = map[Look]string{
	PlainJSON:     "plain JSON: set %[1]s=org.apache.kafka.connect.json.JsonConverter and %[1]s.schemas.enable=false",
	EnvelopedJSON: "JSON with a schema and a payload: set %s=org.apache.kafka.connect.json.JsonConverter",
	Text:          "plain text: set %s=org.apache.kafka.connect.storage.StringConverter",
	FramedJSON:    "JSON in Schema Registry's framing: set %[1]s=io.confluent.connect.json.JsonSchemaConverter and %[1]s.schema.registry.url",
	FramedBinary: "Avro or Protobuf in Schema Registry's framing: set %[1]s=io.confluent.connect.avro.AvroConverter " +
		"or io.confluent.connect.protobuf.ProtobufConverter, and %[1]s.schema.registry.url",
	AvroFile: "a whole Avro container file, which no %s reads: produce its records one by one with Schema Registry's serializer",
}

// Advise adds to err what the bytes look like, and which settings read them.
func (l Look) Advise(err error, role connect.Role) error {
	if l == Unrecognized {
		return err
	}
	stop := "."
	if text := err.Error(); unicode.IsPunct(rune(text[len(text)-1])) {
		stop = ""
	}
	return fmt.Errorf("%w%s The bytes look like %s", err, stop, fmt.Sprintf(advice[l], role+".converter"))
}
