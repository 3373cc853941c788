package io.tailrace.testbed;

import static com.google.protobuf.UnsafeByteOperations.unsafeWrap;
import static io.tailrace.v1.Cell.FAMILY_FIELD_NUMBER;
import static io.tailrace.v1.Cell.KIND_FIELD_NUMBER;
import static io.tailrace.v1.Cell.QUALIFIER_FIELD_NUMBER;
import static io.tailrace.v1.Cell.TIMESTAMP_FIELD_NUMBER;
import static io.tailrace.v1.Cell.VALUE_FIELD_NUMBER;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.WireFormat;
import io.tailrace.v1.CellKind;
import io.tailrace.v1.Form;
import io.tailrace.v1.HBaseOrigin;
import io.tailrace.v1.Record;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * The benchmark's baseline: a tuned Java producer inside the RegionServer. It publishes the same
 * record a row as Tailrace does, so Kafka does the same work. It handles only puts.
 */
public final class ProducerEndpoint extends IdleEndpoint {
  private KafkaProducer<byte[], byte[]> producer;

  @Override
  public boolean replicate(ReplicateContext batch) {
    if (producer == null) {
      Map<String, Object> config = Map.of("bootstrap.servers", setting("brokers"), "acks", "all",
          "linger.ms", 5, "batch.size", 524_288, "buffer.memory", 134_217_728L, "compression.type", "none");
      producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
    }
    String topic = setting("topic");
    int partitions = producer.partitionsFor(topic).size();
    UUID cluster = ctx.getClusterId();
    ByteString clusterId =
        unsafeWrap(ByteBuffer.allocate(16).putLong(cluster.getMostSignificantBits()).putLong(cluster.getLeastSignificantBits()).array());
    AtomicBoolean failed = new AtomicBoolean();
    Callback done = (where, error) -> {
      if (error != null) {
        failed.set(true);
      }
    };
    for (WAL.Entry entry : batch.getEntries()) {
      // Serialized once an entry: protobuf messages may be concatenated.
      byte[] shared =
          Record.newBuilder()
              .setFormatVersion(1)
              .setForm(Form.FORM_DELTA)
              .setTable(entry.getKey().getTableName().getNameAsString())
              .setCommitTimeMicros(entry.getKey().getWriteTime() * 1000)
              .setHbase(
                  HBaseOrigin.newBuilder()
                      .setClusterId(clusterId)
                      .setPeerId(ctx.getPeerId())
                      .setPartitionCount(partitions)
                      .setWalGroup(batch.getWalGroupId())
                      .setRegion(Bytes.toString(entry.getKey().getEncodedRegionName()))
                      .setSequenceId(entry.getKey().getSequenceId()))
              .build()
              .toByteArray();
      List<Cell> cells = entry.getEdit().getCells();
      for (int from = 0, to = 1; from < cells.size(); from = to++) {
        while (to < cells.size() && CellUtil.matchingRows(cells.get(from), cells.get(to))) {
          to++;
        }
        byte[] row = CellUtil.cloneRow(cells.get(from));
        producer.send(new ProducerRecord<>(topic, row, serialize(shared, row, cells, from, to)), done);
      }
    }
    producer.flush();
    return !failed.get();
  }

  /** Writes straight into one array, which costs less than protobuf's builders. */
  private static byte[] serialize(byte[] shared, byte[] row, List<Cell> cells, int from, int to) {
    int size = shared.length + fieldSize(row.length);
    for (int i = from; i < to; i++) {
      size += fieldSize(cellSize(cells.get(i)));
    }
    byte[] value = Arrays.copyOf(shared, size);
    CodedOutputStream out = CodedOutputStream.newInstance(value, shared.length, size - shared.length);
    try {
      out.writeByteArray(Record.ROW_FIELD_NUMBER, row);
      for (int i = from; i < to; i++) {
        Cell c = cells.get(i);
        out.writeTag(Record.CELLS_FIELD_NUMBER, WireFormat.WIRETYPE_LENGTH_DELIMITED);
        out.writeUInt32NoTag(cellSize(c));
        out.writeByteArray(FAMILY_FIELD_NUMBER, c.getFamilyArray(), c.getFamilyOffset(), c.getFamilyLength());
        out.writeByteArray(QUALIFIER_FIELD_NUMBER, c.getQualifierArray(), c.getQualifierOffset(), c.getQualifierLength());
        out.writeInt64(TIMESTAMP_FIELD_NUMBER, c.getTimestamp());
        out.writeEnum(KIND_FIELD_NUMBER, CellKind.CELL_KIND_PUT_VALUE);
        out.writeByteArray(VALUE_FIELD_NUMBER, c.getValueArray(), c.getValueOffset(), c.getValueLength());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    out.checkNoSpaceLeft();
    return value;
  }

  private static int cellSize(Cell c) {
    return fieldSize(c.getFamilyLength())
        + fieldSize(c.getQualifierLength())
        + CodedOutputStream.computeInt64Size(TIMESTAMP_FIELD_NUMBER, c.getTimestamp())
        + CodedOutputStream.computeEnumSize(KIND_FIELD_NUMBER, CellKind.CELL_KIND_PUT_VALUE)
        + fieldSize(c.getValueLength());
  }

  private static int fieldSize(int length) {
    return 1 + CodedOutputStream.computeUInt32SizeNoTag(length) + length;
  }

  @Override
  protected void doStop() {
    if (producer != null) {
      producer.close();
    }
    notifyStopped();
  }
}
