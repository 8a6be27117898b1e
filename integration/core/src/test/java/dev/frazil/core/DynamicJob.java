package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Column;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.Owners;
import dev.frazil.bridge.RowSink;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One writer of any tables of a path catalog, and its committer, driven as Flink drives them. */
final class DynamicJob implements AutoCloseable {
  private static final List<Field> MESSAGE =
      List.of(
          new Field("key", Type.of(Type.Kind.BINARY), true),
          new Field("value", Type.of(Type.Kind.BINARY), true),
          new Field("topic", Type.of(Type.Kind.STRING), true),
          new Field("partition", Type.of(Type.Kind.INT), true),
          new Field("offset", Type.of(Type.Kind.LONG), true));

  final Writer writer;
  final Committer committer;
  private final Map<List<Object>, Writer.Input> inputs = new HashMap<>();
  private long checkpoint;
  private long offset;

  DynamicJob(Path warehouse, String... options) {
    this(WritePlan.dynamic(catalog(warehouse), Samples.with(Map.of(), options)));
  }

  private static Catalog catalog(Path warehouse) {
    return Catalog.of(Map.of("type", "hadoop", "warehouse", warehouse.toString()));
  }

  /** A job whose input is messages. Unless the options say otherwise, they are Debezium's JSON. */
  static DynamicJob ofMessages(Path warehouse, String... options) {
    return new DynamicJob(messagePlan(warehouse, options));
  }

  static WritePlan messagePlan(Path warehouse, String... options) {
    Map<String, String> all = Samples.with(Map.of("message.format", "debezium-json"), options);
    return WritePlan.messages(catalog(warehouse).anyTable(), WritePlan.Engine.FLINK, MESSAGE, all);
  }

  DynamicJob(WritePlan plan) {
    this(plan, 0);
  }

  DynamicJob(WritePlan plan, int task) {
    writer = new Writer(plan, task, 0, null, Owners.UNKNOWN, 1);
    committer = new Committer(plan, Map.of());
  }

  DynamicJob write(
      String table, List<Field> columns, List<String> keys, byte kind, Object... values) {
    inputs.values().removeIf(Writer.Input::isClosed);
    Writer.Input input =
        inputs.computeIfAbsent(
            List.of(table, columns, keys),
            key -> writer.addInput(table, null, columns, keys, List.of()));
    input.begin();
    for (int i = 0; i < values.length; i++) {
      Values.append(input.column(i), columns.get(i).type(), values[i]);
    }
    input.endRow(kind);
    return this;
  }

  /** Takes a message in whose JSON a backtick stands for a double quote. */
  DynamicJob event(String key, String value) {
    return message("t", json(key), json(value));
  }

  static byte[] json(String text) {
    return text == null ? null : text.replace('`', '"').getBytes(UTF_8);
  }

  DynamicJob message(String topic, byte[] key, byte[] value) {
    append(writer, topic, key, value, offset++);
    return this;
  }

  static void append(RowSink sink, String topic, byte[] key, byte[] value, long offset) {
    byte[][] binaries = {key, value, topic.getBytes(UTF_8)};
    for (int i = 0; i < binaries.length; i++) {
      if (binaries[i] == null) {
        sink.column(i).appendNull();
      } else {
        ((Column.Binaries) sink.column(i)).append(binaries[i]);
      }
    }
    ((Column.Ints) sink.column(3)).append(0);
    ((Column.Longs) sink.column(4)).append(offset);
    sink.endRow(Writer.INSERT);
  }

  List<Bytes> prepare() {
    Committer.Flushed flushed = new Committer.Flushed(++checkpoint, writer.flush().pending());
    return List.of(committer.prepare("job", "operator", checkpoint, List.of(flushed)));
  }

  Committer.Result commit() {
    return committer.commitPrepared(prepare());
  }

  @Override
  public void close() {
    writer.close();
    committer.close();
  }
}
