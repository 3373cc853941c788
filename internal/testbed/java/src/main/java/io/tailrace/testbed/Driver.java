package io.tailrace.testbed;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hbase.thirdparty.com.google.gson.Gson;
import org.apache.hbase.thirdparty.com.google.gson.GsonBuilder;
import org.apache.hbase.thirdparty.com.google.gson.JsonDeserializer;
import org.apache.hbase.thirdparty.com.google.gson.JsonElement;
import org.apache.hbase.thirdparty.com.google.gson.JsonObject;
import org.apache.hbase.thirdparty.com.google.gson.JsonPrimitive;
import org.apache.hbase.thirdparty.com.google.gson.JsonSerializer;

/**
 * Lets Go call Java's clients. Each line of input names a public method and its arguments, and gets
 * a line of output with the same id. Calls run at the same time. It exits when its input ends.
 */
public final class Driver {
  private static final Gson JSON =
      new GsonBuilder()
          .registerTypeAdapter(
              byte[].class,
              (JsonSerializer<byte[]>)
                  (data, type, context) -> new JsonPrimitive(Base64.getEncoder().encodeToString(data)))
          .registerTypeAdapter(
              byte[].class,
              (JsonDeserializer<byte[]>)
                  (json, type, context) -> Base64.getDecoder().decode(json.getAsString()))
          .serializeNulls()
          .create();

  private Driver() {}

  public static void main(String[] args) throws IOException {
    PrintStream out = System.out;
    System.setOut(System.err);
    Connection hbase = ConnectionFactory.createConnection();
    List<Object> targets =
        List.of(
            new HBaseAdmin(hbase),
            new HBaseAlterer(hbase),
            new HBasePeers(hbase),
            new HBaseReader(hbase),
            new HBaseWriter(hbase),
            new KafkaJudge());
    ExecutorService calls = Executors.newCachedThreadPool();
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      JsonObject request = JSON.fromJson(line, JsonObject.class);
      calls.execute(
          () -> {
            byte[] reply = (answer(targets, request) + "\n").getBytes(StandardCharsets.UTF_8);
            out.write(reply, 0, reply.length);
            out.flush();
          });
    }
    Runtime.getRuntime().halt(0);
  }

  private static JsonObject answer(List<Object> targets, JsonObject request) {
    JsonObject reply = new JsonObject();
    reply.add("id", request.get("id"));
    try {
      reply.add("result", call(targets, request));
    } catch (ReflectiveOperationException | RuntimeException e) {
      Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
      cause.printStackTrace();
      reply.addProperty("error", cause.toString());
    }
    return reply;
  }

  private static JsonElement call(List<Object> targets, JsonObject request)
      throws ReflectiveOperationException {
    String name = request.get("method").getAsString();
    for (Object target : targets) {
      for (Method method : target.getClass().getMethods()) {
        if (method.getName().equals(name)) {
          Object[] args = new Object[method.getParameterCount()];
          Arrays.setAll(
              args,
              i -> JSON.fromJson(request.getAsJsonArray("args").get(i), method.getGenericParameterTypes()[i]));
          return JSON.toJsonTree(method.invoke(target, args));
        }
      }
    }
    throw new NoSuchMethodException(name);
  }
}
