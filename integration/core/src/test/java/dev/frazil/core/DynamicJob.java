package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.Owners;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One writer of any tables of a path catalog, and its committer, driven as Flink drives them. */
final class DynamicJob implements AutoCloseable {
  final Writer writer;
  final Committer committer;
  private final Map<List<Object>, Writer.Input> inputs = new HashMap<>();
  private long checkpoint;

  DynamicJob(Path warehouse, String... options) {
    Catalog catalog = Catalog.of(Map.of("type", "hadoop", "warehouse", warehouse.toString()));
    WritePlan plan = WritePlan.dynamic(catalog, Samples.with(Map.of(), options));
    writer = new Writer(plan, 0, 0, null, Owners.UNKNOWN, 1);
    committer = new Committer(plan, Map.of());
  }

  DynamicJob write(
      String table, List<Field> columns, List<String> keys, byte kind, Object... values) {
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

  /** Takes a change event, in whose JSON a backtick stands for a double quote. */
  DynamicJob event(String key, String value) {
    writer.writeEvent(
        key.replace('`', '"').getBytes(UTF_8), value.replace('`', '"').getBytes(UTF_8));
    return this;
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
