package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Owners;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.PartitionHash;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.ChangeStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.apache.iceberg.Table;

/** Writers in index mode and their committer, driven as Flink drives them. The key comes first. */
final class IndexedJob implements AutoCloseable {
  final List<Writer> writers = new ArrayList<>();
  final Committer committer;
  private final WritePlan plan;
  private long checkpoint;

  IndexedJob(Table table, int parallelism, String... options) {
    this(Job.ref(table), parallelism, options);
  }

  IndexedJob(TableHandle table, int parallelism, String... options) {
    Map<String, String> all =
        Samples.with(Map.of("upsert-enabled", "true", "upsert-mode", "index"), options);
    plan = WritePlan.create(table, WritePlan.Engine.FLINK, table.load().columns(), all, List.of());
    for (int task = 0; task < parallelism; task++) {
      writers.add(
          new Writer(plan, task, 0, null, Owners.ofSlots(plan, slot -> slot % parallelism)));
    }
    committer = new Committer(plan, Map.of());
  }

  IndexedJob write(byte kind, Object... values) {
    PartitionHash hash =
        new PartitionHash(
            PartitionField.Transform.BUCKET, plan.slotCount(), plan.input().get(0).type().kind());
    long slot =
        values[0] instanceof String text
            ? hash.of(text.getBytes(UTF_8))
            : hash.of(((Number) values[0]).longValue());
    Writer writer = writers.get((int) slot % writers.size());
    for (int i = 0; i < values.length; i++) {
      Values.append(writer.column(i), plan.input().get(i).type(), values[i]);
    }
    writer.endRow(kind);
    return this;
  }

  IndexedJob write(List<ChangeStream.Change> changes) {
    changes.forEach(change -> write(change.kind().code(), change.row().toArray()));
    return this;
  }

  /** Takes a checkpoint, and returns what its state would hold. */
  Bytes prepare() {
    checkpoint++;
    Stream<Bytes> pending =
        writers.stream().map(writer -> writer.flush().pending()).filter(Objects::nonNull);
    return committer.prepare(
        "job",
        "operator",
        checkpoint,
        pending.map(bytes -> new Committer.Flushed(checkpoint, bytes)).toList());
  }

  Committer.Result commit() {
    return committer.commitPrepared(List.of(prepare()));
  }

  long total(ToLongFunction<Writer.Index> figure) {
    return writers.stream().map(Writer::index).mapToLong(figure).sum();
  }

  @Override
  public void close() {
    writers.forEach(Writer::close);
    committer.close();
  }
}
