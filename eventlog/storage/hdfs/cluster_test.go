package hdfs_test

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"google.golang.org/protobuf/proto"

	"github.com/sparklog/sparklog/internal/testkit"
)

// cluster is a namenode and a datanode on one port, speaking Hadoop's protocols.
type cluster struct {
	address *net.TCPAddr

	mu      sync.Mutex
	conns   []net.Conn
	nodes   map[string]*node
	blocks  []*block
	users   []string       // of each connection to the namenode
	standby bool           // refuses every call, as a standby namenode does
	striped bool           // says that files are erasure coded
	keys    *keytab.Keytab // if set, Kerberos is required
	cutAt   int            // if set, a read's connection breaks after so many packets
	lose    string         // a method whose next answer is lost
}

const blockSize = 96 << 10

func newCluster(t testing.TB) *cluster {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	c := &cluster{address: listener.Addr().(*net.TCPAddr), nodes: map[string]*node{"/": {isDir: true}}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			c.set(func() { c.conns = append(c.conns, conn) })
			go c.serve(conn)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		c.disconnect()
	})
	return c
}

func (c *cluster) set(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *cluster) disconnect() {
	c.set(func() {
		for _, conn := range c.conns {
			_ = conn.Close()
		}
	})
}

func (c *cluster) serve(conn net.Conn) {
	defer func() {
		_ = conn.Close()
		if p := recover(); p != nil && p != (hangUp{}) {
			panic(p)
		}
	}()
	r := bufio.NewReader(conn)
	switch start := readBytes(r, 3); start[2] {
	case 0x50:
		c.receiveBlock(conn, r)
	case 0x51:
		c.sendBlock(conn, r)
	default: // "hrpc", the version, the class and the kind of authentication
		c.serveCalls(conn, r, readBytes(r, 4)[3] != 0)
	}
}

func (c *cluster) serveCalls(conn net.Conn, r *bufio.Reader, sasl bool) {
	var keys *keytab.Keytab
	c.set(func() { keys = c.keys })
	var user string
	if sasl {
		user = acceptKerberos(conn, r, keys)
	}
	frame := readFrame(r)
	readDelimited(frame, "common.RpcRequestHeaderProto")
	if context := readDelimited(frame, "common.IpcConnectionContextProto"); !sasl {
		user = context.part("userInfo").text("effectiveUser")
	}
	for {
		frame := readFrame(r)
		header := fields{"callId": readDelimited(frame, "common.RpcRequestHeaderProto")["callId"], "status": "SUCCESS"}
		method := readDelimited(frame, "common.RequestHeaderProto").text("methodName")
		name := "hdfs." + strings.ToUpper(method[:1]) + method[1:]
		request := readDelimited(frame, name+"RequestProto")
		var answer fields
		var thrown string
		c.set(func() {
			if method == "getServerDefaults" {
				c.users = append(c.users, user)
			}
			answer, thrown = c.call(method, request)
			if c.lose == method {
				c.lose = ""
				panic(hangUp{})
			}
		})
		if thrown != "" {
			header["status"], header["exceptionClassName"], header["errorMsg"] = "ERROR", thrown, "the reason\n\tat a stack trace"
			writeFrame(conn, delimited("common.RpcResponseHeaderProto", header))
			continue
		}
		writeFrame(conn, delimited("common.RpcResponseHeaderProto", header), delimited(name+"ResponseProto", answer))
	}
}

const chunkSize = 512

func blockOf(op fields) int {
	return op.part("header").part("baseHeader").part("block").number("blockId")
}

func (c *cluster) receiveBlock(conn net.Conn, r *bufio.Reader) {
	id := blockOf(readDelimited(r, "hdfs.OpWriteBlockProto"))
	_, _ = conn.Write(delimited("hdfs.BlockOpResponseProto", fields{"status": "SUCCESS"}))
	for {
		lengths, packet := readBytes(r, 6), newMessage("hdfs.PacketHeaderProto")
		testkit.Must(0, proto.Unmarshal(readBytes(r, int(binary.BigEndian.Uint16(lengths[4:]))), packet))
		header, payload := fieldsOf(packet), readBytes(r, int(binary.BigEndian.Uint32(lengths))-4)
		c.set(func() {
			c.blocks[id].data = append(c.blocks[id].data, payload[len(payload)-header.number("dataLen"):]...)
		})
		_, _ = conn.Write(delimited("hdfs.PipelineAckProto", fields{"seqno": header["seqno"], "reply": []string{"SUCCESS"}}))
	}
}

func (c *cluster) sendBlock(conn net.Conn, r *bufio.Reader) {
	op := readDelimited(r, "hdfs.OpReadBlockProto")
	start := op.number("offset") / chunkSize * chunkSize
	var data []byte
	var cutAt int
	c.set(func() { data, cutAt = c.blocks[blockOf(op)].data[start:op.number("offset")+op.number("len")], c.cutAt })
	_, _ = conn.Write(delimited("hdfs.BlockOpResponseProto", fields{"status": "SUCCESS", "readOpChecksumInfo": fields{
		"chunkOffset": start, "checksum": fields{"type": "CHECKSUM_CRC32", "bytesPerChecksum": chunkSize},
	}}))
	for i, packet := range append(slices.Collect(slices.Chunk(data, 32<<10)), nil) {
		header := testkit.Must(proto.Marshal(message("hdfs.PacketHeaderProto",
			fields{"dataLen": len(packet), "lastPacketInBlock": packet == nil})))
		var sums []byte
		for chunk := range slices.Chunk(packet, chunkSize) {
			sums = binary.BigEndian.AppendUint32(sums, crc32.ChecksumIEEE(chunk))
		}
		lengths := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, uint32(4+len(sums)+len(packet))), uint16(len(header)))
		wire := slices.Concat(lengths, header, sums, packet)
		if cutAt > 0 && i == cutAt {
			_, _ = conn.Write(wire[:len(wire)/2])
			return
		}
		_, _ = conn.Write(wire)
	}
}
