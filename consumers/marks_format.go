package consumers

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const marksFormat = 1

func (ms *marks) marshal(reread int64) ([]byte, error) {
	stored := &pb.Marks{FormatVersion: marksFormat, Reread: reread}
	for key, m := range ms.byLog {
		one := &pb.Mark{
			ClusterId: key.cluster[:], PeerId: key.peer, WalGroup: key.group, Region: key.region,
			PartitionCount: key.partitions, KeyedByRegion: key.byRegion, UsedMillis: m.used.UnixMilli(),
		}
		for _, s := range m.steps {
			one.Steps = append(one.Steps, &pb.MarkStep{SequenceId: s.sequence, Row: s.row, WrittenMicros: s.written})
		}
		stored.Marks = append(stored.Marks, one)
	}
	return proto.Marshal(stored)
}

func parseMarks(data []byte) (ms marks, reread int64, err error) {
	stored := new(pb.Marks)
	if err := proto.Unmarshal(data, stored); err != nil {
		return ms, 0, fmt.Errorf("its marks: %w", err)
	}
	if stored.FormatVersion != marksFormat {
		return ms, 0, fmt.Errorf("marks of format %d: %w", stored.FormatVersion, record.ErrUnknown)
	}
	for _, one := range stored.Marks {
		m := ms.add(keyOf(&pb.HBaseOrigin{
			ClusterId: one.ClusterId, PeerId: one.PeerId, WalGroup: one.WalGroup, Region: one.Region,
			PartitionCount: one.PartitionCount, KeyedByRegion: one.KeyedByRegion,
		}))
		m.used = time.UnixMilli(one.UsedMillis)
		for _, s := range one.Steps {
			m.steps = append(m.steps, step{s.SequenceId, s.Row, s.WrittenMicros})
		}
	}
	return ms, stored.Reread, nil
}
