package io.tailrace.testbed;

import static com.google.protobuf.UnsafeByteOperations.unsafeWrap;

import com.google.protobuf.ByteString;
import io.tailrace.v1.CellKind;
import io.tailrace.v1.Form;
import io.tailrace.v1.HBaseOrigin;
import io.tailrace.v1.Record;
import java.nio.ByteBuffer;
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
                      .setWalGroup(batch.getWalGroupId())
                      .setRegion(Bytes.toString(entry.getKey().getEncodedRegionName()))
                      .setSequenceId(entry.getKey().getSequenceId()))
              .build()
              .toByteArray();
      List<Cell> cells = entry.getEdit().getCells();
      for (int i = 0; i < cells.size(); ) {
        Cell first = cells.get(i);
        byte[] row = CellUtil.cloneRow(first);
        Record.Builder record = Record.newBuilder().setRow(unsafeWrap(row));
        do {
          record.addCells(put(cells.get(i++)));
        } while (i < cells.size() && CellUtil.matchingRows(first, cells.get(i)));
        producer.send(new ProducerRecord<>(topic, row, Bytes.add(shared, record.build().toByteArray())), done);
      }
    }
    producer.flush();
    return !failed.get();
  }

  private static io.tailrace.v1.Cell put(Cell c) {
    return io.tailrace.v1.Cell.newBuilder()
        .setFamily(unsafeWrap(c.getFamilyArray(), c.getFamilyOffset(), c.getFamilyLength()))
        .setQualifier(unsafeWrap(c.getQualifierArray(), c.getQualifierOffset(), c.getQualifierLength()))
        .setTimestamp(c.getTimestamp())
        .setKind(CellKind.CELL_KIND_PUT)
        .setValue(unsafeWrap(c.getValueArray(), c.getValueOffset(), c.getValueLength()))
        .build();
  }

  @Override
  protected void doStop() {
    if (producer != null) {
      producer.close();
    }
    notifyStopped();
  }
}
