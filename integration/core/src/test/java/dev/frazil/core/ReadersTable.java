package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Writer;
import dev.frazil.core.ReadersColumn.Comparison;
import dev.frazil.core.ReadersColumn.Condition;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.data.GenericDeleteFilter;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.formats.FormatModelRegistry;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * A table of small files with one row for each value of a column, and the rows that it must hold. A
 * row has the value's number, the number of the change that wrote it, and the value.
 */
final class ReadersTable {
  final Table table;
  final ReadersColumn column;
  final boolean hasBloomFilters;

  /** The name of the partition transform, such as "bucket", or "none". */
  final String transform;

  private final List<Object> values;
  private final Random random;

  /** The last change of each value that has a row, by the value's number. */
  private final Map<Integer, Integer> live = new TreeMap<>();

  private int changes;
  private String description;

  ReadersTable(Path folder, PartitionSpec spec, int version, long seed) {
    random = new Random(seed);
    hasBloomFilters = random.nextBoolean();
    transform =
        spec.fields().isEmpty()
            ? "none"
            : spec.fields().get(0).transform().toString().replaceFirst("\\[.*", "");
    // Pages of two rows give readers the most to skip by.
    Map<String, String> properties =
        Map.of(
            "write.parquet.compression-codec", "uncompressed",
            "write.parquet.page-row-limit", "2",
            "write.parquet.bloom-filter-max-bytes", "64",
            "write.parquet.bloom-filter-enabled.column.v", String.valueOf(hasBloomFilters));
    table = Tables.create(folder, spec.schema(), spec, version, properties);
    column =
        new ReadersColumn(
            table.schema().findType(ReadersColumn.NAME),
            Job.ref(table).load().columns().get(2).type());
    values = column.values(random);
    description =
        "%s by [%s], version %d, seed %d"
            .formatted(column.type, Partitions.describe(spec), version, seed);
  }

  /** The value is the key, except that a floating-point number cannot be one. */
  static Schema schema(Type type) {
    return new Schema(
        List.of(
            required(1, "id", Types.IntegerType.get()),
            required(2, "change", Types.IntegerType.get()),
            required(3, ReadersColumn.NAME, type)),
        Set.of(ReadersColumn.isReal(type) ? 1 : 3));
  }

  /** An upsert needs the partition's column in its key, which a floating-point one cannot be. */
  void upsertOrAppend(String mode) {
    if (ReadersColumn.isReal(column.type) && !transform.equals("none")) {
      append();
    } else {
      upsert(mode);
    }
  }

  /**
   * Has Frazil write every key, and then upsert or delete some random ones in each of two commits.
   * Each commit writes one key twice.
   */
  private void upsert(String mode) {
    description += ", " + mode + " mode";
    try (Job job = new Job(table, Map.of("upsert-enabled", "true", "upsert-mode", mode))) {
      for (int count : new int[] {values.size(), values.size() / 2, values.size() / 2}) {
        List<Integer> ids = shuffledIds().subList(0, count);
        for (int id : ids) {
          write(job, random.nextInt(6) == 0 ? Writer.DELETE : Writer.INSERT, id);
        }
        write(job, Writer.UPDATE_AFTER, ids.get(0));
        job.commit();
      }
    }
  }

  /** Has Frazil append all the values. */
  void append() {
    try (Job job = new Job(table)) {
      shuffledIds().forEach(id -> write(job, Writer.INSERT, id));
      job.commit();
    }
  }

  private void write(Job job, byte kind, int id) {
    job.write(kind, id, ++changes, values.get(id));
    if (kind == Writer.DELETE) {
      live.remove(id);
    } else {
      live.put(id, changes);
    }
  }

  /** Has Iceberg Java append all the values, in two commits. */
  void appendWithJava() {
    List<Record> records = new ArrayList<>();
    for (int id : shuffledIds()) {
      live.put(id, ++changes);
      records.add(
          GenericRecord.create(table.schema())
              .copy("id", id, "change", changes, ReadersColumn.NAME, values.get(id)));
    }
    int half = records.size() / 2;
    for (List<Record> part :
        List.of(records.subList(0, half), records.subList(half, records.size()))) {
      AppendFiles append = table.newFastAppend();
      Writes.partitioned(table, part).forEach(append::appendFile);
      append.commit();
    }
  }

  private List<Integer> shuffledIds() {
    List<Integer> ids = new ArrayList<>(IntStream.range(0, values.size()).boxed().toList());
    Collections.shuffle(ids, random);
    return ids;
  }

  /** Some random conditions, of which the first is an equality. No reader takes NaN in one. */
  List<Condition> conditions(int count) {
    List<Condition> conditions = new ArrayList<>();
    for (Comparison comparison : Comparison.values()) {
      values.stream()
          .filter(value -> !ReadersColumn.isNan(value))
          .forEach(value -> conditions.add(column.new Condition(comparison, value)));
    }
    Collections.shuffle(conditions, random);
    Condition equality =
        conditions.stream().filter(c -> c.comparison == Comparison.EQUAL).findFirst().orElseThrow();
    Collections.swap(conditions, 0, conditions.indexOf(equality));
    return conditions.subList(0, Math.min(count, conditions.size()));
  }

  /**
   * This skips all that Iceberg Java can. Its generic reader does the same, but fails on the
   * identity partitions of some types.
   */
  List<List<Object>> readWithJava(Expression filter) {
    table.refresh();
    List<List<Object>> rows = new ArrayList<>();
    TableScan scan = table.newScan().filter(filter);
    for (FileScanTask task : Tables.drain(scan.planFiles())) {
      GenericDeleteFilter deletes =
          new GenericDeleteFilter(table.io(), task, table.schema(), table.schema());
      CloseableIterable<Record> stored =
          FormatModelRegistry.<Record, Object>readBuilder(
                  task.file().format(), Record.class, table.io().newInputFile(task.file()))
              .project(deletes.requiredSchema())
              .filter(task.residual())
              .build();
      Rows.of(Tables.drain(deletes.filter(stored))).forEach(row -> rows.add(row.subList(0, 3)));
    }
    return rows;
  }

  void assertFrazilReads(List<Condition> conditions) {
    assertRows("Frazil", readWithFrazil(Filter.UNKNOWN), value -> true);
    for (Condition condition : conditions) {
      assertRows(
          "Frazil, where " + condition,
          readWithFrazil(condition.forFrazil()),
          condition::holdsInSql);
    }
  }

  /** The engines' tests check the values that Frazil reads, so this takes them by their numbers. */
  private List<List<Object>> readWithFrazil(Filter filter) {
    return Scans.read(Scans.plan(table, Map.of(), filter, "id", "change"), 1).rows.stream()
        .map(row -> Rows.row(row.get(0), row.get(1), values.get((int) row.get(0))))
        .toList();
  }

  /** A reader may return rows that do not match, even deleted ones: an engine tests each again. */
  void assertRows(String reader, List<List<Object>> rows, Predicate<Object> matches) {
    assertThat(rows)
        .as("%s: %s", description, reader)
        .filteredOn(row -> matches.test(values.get((int) row.get(0))))
        .containsExactlyInAnyOrderElementsOf(expected(matches));
  }

  private List<List<Object>> expected(Predicate<Object> matches) {
    return live.entrySet().stream()
        .filter(entry -> matches.test(values.get(entry.getKey())))
        .map(entry -> Rows.row(entry.getKey(), entry.getValue(), values.get(entry.getKey())))
        .toList();
  }
}
