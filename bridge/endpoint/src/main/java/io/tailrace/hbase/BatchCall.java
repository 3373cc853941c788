package io.tailrace.hbase;

import com.google.common.base.Throwables;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.protobuf.lite.ProtoLiteUtils;
import io.tailrace.v1.ReplicateResponse;
import java.io.InputStream;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** One call of Replicate. It sends a chunk only when the bridge has room, so memory stays bounded. */
final class BatchCall implements AutoCloseable {
  static final MethodDescriptor<InputStream, ReplicateResponse> METHOD =
      MethodDescriptor.<InputStream, ReplicateResponse>newBuilder()
          .setType(MethodDescriptor.MethodType.CLIENT_STREAMING)
          .setFullMethodName("tailrace.v1.ReplicationService/Replicate")
          .setRequestMarshaller(Chunk.MARSHALLER)
          .setResponseMarshaller(ProtoLiteUtils.marshaller(ReplicateResponse.getDefaultInstance()))
          .build();
  static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  private final ClientCall<InputStream, ReplicateResponse> call;
  private final long timeoutMillis;
  private final Semaphore events = new Semaphore(0);
  private volatile ReplicateResponse response;
  private volatile Status status;

  /** The timeout is on each step, not on the whole, so a large batch on a slow link still passes. */
  BatchCall(Channel channel, String token, long timeoutMillis) {
    this.timeoutMillis = timeoutMillis;
    Metadata headers = new Metadata();
    if (!token.isEmpty()) {
      headers.put(AUTHORIZATION, "Bearer " + token);
    }
    call = channel.newCall(METHOD, CallOptions.DEFAULT);
    call.start(
        new ClientCall.Listener<ReplicateResponse>() {
          @Override
          public void onReady() {
            events.release();
          }

          @Override
          public void onMessage(ReplicateResponse message) {
            response = message;
          }

          @Override
          public void onClose(Status closed, Metadata trailers) {
            status = closed;
            events.release();
          }
        },
        headers);
    call.request(1);
  }

  void send(Chunk chunk) throws BridgeException {
    await(() -> status != null || call.isReady());
    if (status != null) {
      throw failure();
    }
    call.sendMessage(chunk);
  }

  /** Returns once the bridge says that Kafka has the batch. */
  ReplicateResponse finish() throws BridgeException {
    call.halfClose();
    await(() -> status != null);
    if (!status.isOk() || response == null) {
      throw failure();
    }
    return response;
  }

  private void await(BooleanSupplier done) throws BridgeException {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
    try {
      while (!done.getAsBoolean()) {
        if (!events.tryAcquire(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) {
          throw new BridgeException("no progress in " + timeoutMillis + " ms (" + PeerSettings.TIMEOUT + ")");
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new BridgeException("HBase stopped the shipper");
    }
  }

  private BridgeException failure() {
    if (status.isOk()) {
      return new BridgeException("it ended the call without acknowledging the whole batch");
    }
    String text = status.getCode() + ": " + status.getDescription();
    if (status.getCause() != null) {
      text += " (" + Throwables.getRootCause(status.getCause()) + ")";
    }
    if (status.getCode() == Status.Code.UNAUTHENTICATED) {
      text += "; see " + PeerSettings.TOKEN_FILE;
    } else if (status.getCause() != null || String.valueOf(status.getDescription()).contains("closed")) {
      text += "; check that it runs, and that " + PeerSettings.ADDRESSES + " and " + PeerSettings.TLS + " agree with its config";
    }
    return new BridgeException(text.replace('\n', ' '));
  }

  @Override
  public void close() {
    if (status == null) {
      call.cancel("the endpoint gave up", null);
    }
  }
}
