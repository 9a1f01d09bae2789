package hdfs_test

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/sparklog/sparklog/internal/testkit"
)

// fields is one of Hadoop's messages. The client library keeps their Go types to
// itself, so the test cluster reaches them by name, through JSON.
type fields map[string]any

func (f fields) text(name string) string { s, _ := f[name].(string); return s }
func (f fields) part(name string) fields { m, _ := f[name].(map[string]any); return m }

func (f fields) number(name string) int {
	n, _ := strconv.Atoi(fmt.Sprint(f[name]))
	return n
}

func (f fields) bytes(name string) []byte {
	return testkit.Must(base64.StdEncoding.DecodeString(f.text(name)))
}

// hangUp ends a connection's goroutine.
type hangUp struct{}

func newMessage(name string) proto.Message {
	return testkit.Must(protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("hadoop." + name))).New().Interface()
}

func fieldsOf(m proto.Message) (f fields) {
	testkit.Must(0, json.Unmarshal(testkit.Must(protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)), &f))
	return f
}

func message(name string, f fields) proto.Message {
	m := newMessage(name)
	if f != nil {
		testkit.Must(0, protojson.UnmarshalOptions{AllowPartial: true}.Unmarshal(testkit.Must(json.Marshal(f)), m))
	}
	fillRequired(m.ProtoReflect())
	return m
}

func fillRequired(m protoreflect.Message) {
	all := m.Descriptor().Fields()
	for i := range all.Len() {
		switch field := all.Get(i); {
		case !m.Has(field) && field.Cardinality() != protoreflect.Required:
		case field.Message() == nil && !field.IsList():
			m.Set(field, m.Get(field))
		case field.Message() == nil:
		case field.IsList():
			for j, list := 0, m.Get(field).List(); j < list.Len(); j++ {
				fillRequired(list.Get(j).Message())
			}
		default:
			fillRequired(m.Mutable(field).Message())
		}
	}
}

func delimited(name string, f fields) []byte {
	var b bytes.Buffer
	testkit.Must(protodelim.MarshalTo(&b, message(name, f)))
	return b.Bytes()
}

func readDelimited(r *bufio.Reader, name string) fields {
	m := newMessage(name)
	if protodelim.UnmarshalFrom(r, m) != nil {
		panic(hangUp{})
	}
	return fieldsOf(m)
}

func readBytes(r io.Reader, n int) []byte {
	data := make([]byte, n)
	if _, err := io.ReadFull(r, data); err != nil {
		panic(hangUp{})
	}
	return data
}

func readFrame(r io.Reader) *bufio.Reader {
	return bufio.NewReader(bytes.NewReader(readBytes(r, int(binary.BigEndian.Uint32(readBytes(r, 4))))))
}

func writeFrame(w io.Writer, messages ...[]byte) {
	frame := bytes.Join(messages, nil)
	_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
}
