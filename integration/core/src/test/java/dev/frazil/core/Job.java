package dev.frazil.core;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.Owners;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.ChangeStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.Table;

/** One writer and one committer, driven as an engine drives them. */
final class Job implements AutoCloseable {
  final WritePlan plan;
  final Writer writer;
  final Committer committer;
  private long checkpoint;

  Job(Table table) {
    this(table, Map.of());
  }

  Job(Table table, Map<String, String> options) {
    this(ref(table), options);
  }

  Job(TableHandle table, Map<String, String> options) {
    this(
        WritePlan.create(
            table, WritePlan.Engine.FLINK, table.load().columns(), options, List.of()));
  }

  Job(WritePlan plan) {
    this(plan, 0);
  }

  /** Unless {@code writers} is 0, the writer follows changes of the table. */
  Job(WritePlan plan, int writers) {
    this.plan = plan;
    writer = new Writer(plan, 0, 0, null, Owners.UNKNOWN, writers);
    committer = new Committer(plan, Map.of());
  }

  static TableHandle ref(Table table) {
    return TableHandle.atPath(table.location(), Map.of());
  }

  static WritePlan plan(
      Table table, WritePlan.Engine engine, List<Field> input, Map<String, String> options) {
    return WritePlan.create(ref(table), engine, input, options, List.of());
  }

  /** Writes the records in one commit. */
  static void append(Table table, List<? extends StructLike> records) {
    try (Job job = new Job(table)) {
      records.forEach(record -> job.insert(Values.fields(record).toArray()));
      job.commit();
    }
  }

  Job insert(Object... values) {
    return write(Writer.INSERT, values);
  }

  Job write(byte kind, Object... values) {
    for (int i = 0; i < values.length; i++) {
      Values.append(writer.column(i), plan.input().get(i).type(), values[i]);
    }
    writer.endRow(kind);
    return this;
  }

  Job write(List<ChangeStream.Change> changes) {
    changes.forEach(change -> write(change.kind().code(), change.row().toArray()));
    return this;
  }

  List<Bytes> flush() {
    return Stream.ofNullable(writer.flush().pending()).toList();
  }

  /** Takes a checkpoint, and returns what its state would hold. */
  List<Bytes> prepare() {
    checkpoint++;
    List<Committer.Flushed> flushed = new ArrayList<>();
    flush().forEach(pending -> flushed.add(new Committer.Flushed(checkpoint, pending)));
    return flushed.isEmpty()
        ? List.of()
        : Arrays.asList(committer.prepare("job", "operator", checkpoint, flushed));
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
