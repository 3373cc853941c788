package io.tailrace.hbase;

import io.grpc.Drainable;
import io.grpc.KnownLength;
import io.grpc.MethodDescriptor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;

/** A serialized ReplicateRequest in two pieces, which gRPC copies straight to its own buffers. */
final class Chunk extends SequenceInputStream implements KnownLength, Drainable {
  /** A chunk is its own stream. */
  static final MethodDescriptor.Marshaller<InputStream> MARSHALLER =
      new MethodDescriptor.Marshaller<InputStream>() {
        @Override
        public InputStream stream(InputStream chunk) {
          return chunk;
        }

        @Override
        public InputStream parse(InputStream stream) {
          return stream;
        }
      };

  private final byte[] fields;
  private final byte[] cells;
  private final int cellsLength;
  private volatile boolean drained;

  Chunk(byte[] fields, byte[] cells, int cellsLength) {
    super(new ByteArrayInputStream(fields), new ByteArrayInputStream(cells, 0, cellsLength));
    this.fields = fields;
    this.cells = cells;
    this.cellsLength = cellsLength;
  }

  /** Reports whether gRPC is done with the arrays. */
  boolean isDrained() {
    return drained;
  }

  @Override
  public int available() {
    return drained ? 0 : fields.length + cellsLength;
  }

  @Override
  public int drainTo(OutputStream target) throws IOException {
    target.write(fields);
    target.write(cells, 0, cellsLength);
    drained = true;
    return fields.length + cellsLength;
  }
}
