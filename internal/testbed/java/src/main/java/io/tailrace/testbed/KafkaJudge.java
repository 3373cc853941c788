package io.tailrace.testbed;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.tailrace.v1.Cell;
import io.tailrace.v1.Form;
import io.tailrace.v1.Record;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Reads topics with Kafka's own client and protoc's Java classes, and so with none of Tailrace's code. */
public final class KafkaJudge {
  /** A change or notice as it stands in the topic, repeats included. */
  static final class Seen {
    int partition;
    byte[] key;
    long publishedMillis;
    int parts;
    String form;
    String table;
    long commitMicros;
    String peer;
    String walGroup;
    String region;
    long sequence;
    byte[] row;
    List<SeenCell> cells = new ArrayList<>();
  }

  static final class SeenCell {
    String family;
    byte[] qualifier;
    long timestamp;
    String kind;
    byte[] value;
  }

  /** Returns all that the topic holds, each partition in order, with parts joined as record.proto says. */
  public List<Seen> readTopic(String brokers, String topic) throws InvalidProtocolBufferException {
    Map<String, Object> config = Map.of("bootstrap.servers", brokers, "allow.auto.create.topics", false,
        "max.poll.records", 10_000, "fetch.max.wait.ms", 20);
    List<Seen> all = new ArrayList<>();
    Map<List<Object>, List<ByteString>> unfinished = new HashMap<>();
    try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      List<TopicPartition> partitions =
          consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (ConsumerRecord<byte[], byte[]> polled : consumer.poll(Duration.ofMillis(100))) {
          Record record = Record.parseFrom(polled.value());
          if (record.getForm() != Form.FORM_PART) {
            all.add(seen(polled, record, 1));
            continue;
          }
          List<Object> key = List.of(polled.partition(), record.getPart().getDigest());
          List<ByteString> pieces = unfinished.computeIfAbsent(key, k -> new ArrayList<>());
          long skip = pieces.stream().mapToLong(ByteString::size).sum() - record.getPart().getOffset();
          if (skip >= 0 && skip < record.getPart().getData().size()) {
            pieces.add(record.getPart().getData().substring((int) skip));
          }
          ByteString whole = ByteString.copyFrom(pieces);
          if (whole.size() == record.getPart().getSize()) {
            all.add(seen(polled, Record.parseFrom(whole), unfinished.remove(key).size()));
          }
        }
      }
    }
    return all;
  }

  private static Seen seen(ConsumerRecord<byte[], byte[]> polled, Record record, int parts) {
    Seen s = new Seen();
    s.partition = polled.partition();
    s.key = polled.key();
    s.publishedMillis = polled.timestamp();
    s.parts = parts;
    s.form = record.getForm().name();
    s.table = record.getTable();
    s.commitMicros = record.getCommitTimeMicros();
    s.peer = record.getHbase().getPeerId();
    s.walGroup = record.getHbase().getWalGroup();
    s.region = record.getHbase().getRegion();
    s.sequence = record.getHbase().getSequenceId();
    s.row = record.getRow().toByteArray();
    for (Cell cell : record.getCellsList()) {
      SeenCell c = new SeenCell();
      c.family = cell.getFamily().toStringUtf8();
      c.qualifier = cell.getQualifier().toByteArray();
      c.timestamp = cell.getTimestamp();
      c.kind = cell.getKind().name();
      c.value = cell.getValue().toByteArray();
      s.cells.add(c);
    }
    return s;
  }

  /** Produces each key with Java's default partitioner, and returns where it went. */
  public List<Integer> produceKeys(String brokers, String topic, List<byte[]> keys)
      throws InterruptedException, ExecutionException {
    Map<String, Object> config = Map.of("bootstrap.servers", brokers);
    List<Integer> partitions = new ArrayList<>();
    try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
      for (Future<RecordMetadata> sent :
          keys.stream().map(key -> producer.send(new ProducerRecord<>(topic, key, key))).toList()) {
        partitions.add(sent.get().partition());
      }
    }
    return partitions;
  }
}
