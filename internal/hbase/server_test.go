package hbase

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
	pb "github.com/tailrace/tailrace/proto"
)

// A write is a mutation as a server receives it.
type write struct {
	row, clusterIDs string
	values          []string
}

// A scriptedServer takes Multis of mutations, and fails as a real server cannot be made to.
type scriptedServer struct {
	t       testing.TB
	address string
	// judge returns the exception to refuse a mutation with, if any. It may block.
	judge func(write) (class string)

	mu       sync.Mutex
	requests [][]write
	sizes    []int
	taken    []write
}

func startServer(t testing.TB, judge func(write) string) *scriptedServer {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	s := &scriptedServer{t: t, address: listener.Addr().String(), judge: judge}
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(socket)
		}
	}()
	return s
}

func takeAll(write) string { return "" }

// clientOf returns a client that knows the table t to have a region on each server, split at b, c and so on.
func clientOf(t testing.TB, config Config, servers ...*scriptedServer) (*Client, context.Context) {
	c := NewClient(config)
	t.Cleanup(c.Close)
	for i, s := range servers {
		at := &location{table: "t", fullName: []byte("region"), address: s.address}
		if i > 0 {
			at.Start = []byte{'a' + byte(i)}
		}
		if i < len(servers)-1 {
			at.End = []byte{'b' + byte(i)}
		}
		c.locations.add(at)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return c, ctx
}

func (s *scriptedServer) serve(socket net.Conn) {
	defer socket.Close()
	if _, err := io.ReadFull(socket, make([]byte, 6)); err != nil {
		return
	}
	if _, err := readFrame(socket); err != nil {
		return
	}
	for {
		frame, err := readFrame(socket)
		if err != nil {
			return
		}
		var header hbasepb.CallHeader
		encoded, n := protowire.ConsumeBytes(frame)
		assert.NoError(s.t, proto.Unmarshal(encoded, &header))
		body, m := protowire.ConsumeBytes(frame[n:])
		reply := frameOf(&hbasepb.ReplyHeader{Id: header.Id}, s.multi(body, frame[n+m:]))
		if _, err := socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...)); err != nil {
			return
		}
	}
}

func frameOf(header *hbasepb.ReplyHeader, body []byte) []byte {
	encoded, _ := proto.Marshal(header)
	return protowire.AppendBytes(protowire.AppendBytes(nil, encoded), body)
}

func (s *scriptedServer) multi(body, block []byte) (reply []byte) {
	size := len(body) + len(block)
	var request, taken []write
	for _, region := range fieldsOf(body, 1) {
		var outcomes []byte
		for _, action := range fieldsOf(region.bytes, 3) {
			mutation := fieldsOf(action.bytes, 2)[0].bytes
			w := write{row: string(fieldsOf(mutation, 1)[0].bytes)}
			for _, attribute := range fieldsOf(mutation, 5) {
				w.clusterIDs = string(fieldsOf(attribute.bytes, 2)[0].bytes[4:])
			}
			_, cells, rest, err := cutRow(block, fieldsOf(mutation, 8)[0].integer)
			assert.NoError(s.t, err)
			for _, c := range cells {
				w.values = append(w.values, string(c.Value))
			}
			block, request = rest, append(request, w)
			outcome := appendNumber(nil, 1, int(fieldsOf(action.bytes, 1)[0].integer))
			if class := s.judge(w); class != "" {
				outcome = appendBytes(outcome, 3, appendBytes(nil, 1, []byte("org.apache.hadoop.hbase."+class)))
			} else {
				taken = append(taken, w)
			}
			outcomes = appendBytes(outcomes, 1, outcome)
		}
		reply = appendBytes(reply, 1, outcomes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests, s.sizes, s.taken = append(s.requests, request), append(s.sizes, size), append(s.taken, taken...)
	return reply
}

// history returns the values that a row was given, in order.
func (s *scriptedServer) history(row string) (values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.taken {
		if w.row == row {
			values = append(values, w.values...)
		}
	}
	return values
}

func fieldsOf(message []byte, number protowire.Number) (found []fields) {
	for f := (fields{rest: message}); f.next(); {
		if f.number == number {
			found = append(found, f)
		}
	}
	return found
}

func putOf(row string, values ...string) Mutation {
	m := Mutation{Row: []byte(row)}
	for _, value := range values {
		m.Cells = append(m.Cells, &pb.Cell{Family: []byte("d"), Kind: pb.CellKind_CELL_KIND_PUT, Value: []byte(value)})
	}
	return m
}
