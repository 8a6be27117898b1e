package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Writer;
import dev.frazil.core.ReadersColumn.Condition;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.PythonReader.Query;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Twin;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.UpdateSchema;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Type.TypeID;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Another engine reads the same rows as Iceberg Java from tables that Frazil wrote. A wrong answer
 * passes only if it is a known fault of the engine, and the engine also answers wrongly once
 * Iceberg Java has written the table again.
 */
abstract class ReaderSuite {
  private static final String APPEND = "append";
  private static final int CONDITIONS = 3;

  @TempDir Path folder;

  private final List<Check> checks = new ArrayList<>();

  /** A query, and what its rows must satisfy. */
  private record Check(
      String name, Query query, boolean isKnownFault, Consumer<List<List<Object>>> assertion) {}

  /** For each query, what gives its rows or throws its failure. */
  abstract List<Supplier<List<List<Object>>>> read(List<Query> queries);

  /** Whether the engine has the type at all. */
  abstract boolean has(Type type);

  /** Whether the engine may answer wrongly when it reads the whole table. */
  abstract boolean mayMisread(Table table);

  /** Whether the engine may answer wrongly under a condition. */
  abstract boolean mayMisread(ReadersTable table, Condition condition);

  /** What the engine is expected to return for a value of Iceberg Java's. */
  Object expected(Type type, Object value) {
    return value;
  }

  /** Whether the table has a partition field of a transform, such as "truncate", on such a type. */
  static boolean isPartitionedBy(Table table, String transform, Predicate<Type> source) {
    return table.spec().fields().stream()
        .filter(field -> field.transform().toString().startsWith(transform))
        .anyMatch(field -> source.test(table.schema().findType(field.sourceId())));
  }

  static Stream<Arguments> writes() {
    return Stream.of(
        Arguments.of(1, APPEND),
        Arguments.of(2, "equality"),
        Arguments.of(2, "index"),
        Arguments.of(3, "equality"),
        Arguments.of(3, "index"));
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void readsAppendsOfEachType(int version) {
    Schema all = AllTypes.schema(version, "id");
    for (Types.NestedField column : all.columns()) {
      if (has(column.type())) {
        Schema schema = AllTypes.schema(version).select("id", column.name());
        Table table = Tables.create(folder.resolve(column.name()), schema, version);
        write(table, APPEND, 1);
        check(column.name(), table);
      }
    }
    assertChecks();
  }

  /** Each engine's test calls this with the versions and modes that it supports. */
  void assertReadsAndFiltersEachKeyTypeUnderEachTransform(int version, String mode) {
    for (ReadersTable table : ReadersTest.everyTable(folder, version, version + mode.hashCode())) {
      if (has(table.column.type)) {
        if (mode.equals(APPEND)) {
          table.append();
        } else {
          table.upsertOrAppend(mode);
        }
        check(table, mode);
      }
    }
    assertChecks();
  }

  @ParameterizedTest
  @MethodSource("writes")
  void readsAllTypesBeforeAndAfterCompaction(int version, String mode) {
    Schema schema =
        new Schema(
            AllTypes.schema(version).columns().stream().filter(c -> has(c.type())).toList(),
            Set.of(1));
    PartitionSpec buckets = PartitionSpec.builderFor(schema).bucket("id", 3).build();
    for (PartitionSpec spec : List.of(PartitionSpec.unpartitioned(), buckets)) {
      for (String stage : List.of("written", "compacted", "continued")) {
        String name = stage + "_" + spec.fields().size();
        Table table = Tables.create(folder.resolve(name), schema, spec, version, Map.of());
        write(table, mode, 1);
        assertThat(Tables.deleteFiles(table).isEmpty()).isEqualTo(mode.equals(APPEND));
        if (!stage.equals("written")) {
          compact(table);
        }
        if (stage.equals("continued")) {
          write(table, mode, 2);
        }
        check(name, table);
      }
    }
    assertChecks();
  }

  /** A row that moves leaves its delete in another partition, or in an unpartitioned spec. */
  @ParameterizedTest
  @MethodSource("dev.frazil.core.Upserts#layouts")
  void readsAChangeStream(int version, PartitionSpec spec) {
    check("changes", new Upserts(folder.resolve("changes"), spec, version).commit(5).table);
    Table compacted = new Upserts(folder.resolve("compacted"), spec, version).commit(5).table;
    compact(compacted);
    check("compacted", compacted);
    assertChecks();
  }

  @ParameterizedTest
  @MethodSource("writes")
  void readsFilesOfEarlierSchemasAndSpecs(int version, String mode) {
    Schema schema =
        new Schema(
            List.of(
                required(1, "id", Types.LongType.get()),
                required(2, "count", Types.IntegerType.get()),
                optional(3, "ratio", Types.FloatType.get()),
                optional(4, "price", Types.DecimalType.of(9, 2)),
                optional(5, "note", Types.StringType.get()),
                required(
                    6, "point", Types.StructType.of(optional(7, "x", Types.IntegerType.get())))),
            Set.of(1));
    for (Map.Entry<String, Consumer<Table>> change : changes(version).entrySet()) {
      Table table = Tables.create(folder.resolve(change.getKey()), schema, version);
      write(table, mode, 1);
      table.refresh();
      change.getValue().accept(table);
      write(table, mode, 2);
      check(change.getKey(), table);
    }
    Table table = Tables.create(folder.resolve("compacted"), schema, version);
    write(table, mode, 1);
    table.refresh();
    List.of("added", "widened", "nested").forEach(name -> changes(version).get(name).accept(table));
    compact(table);
    check("compacted", table);
    assertChecks();
  }

  private static Map<String, Consumer<Table>> changes(int version) {
    Type text = Types.StringType.get();
    return Map.of(
        "added",
        alter(
            update ->
                update.addColumn("extra", text, version < 3 ? null : Expressions.lit("default"))),
        "renamed",
        alter(update -> update.renameColumn("note", "remark").moveFirst("price")),
        "renamed_key",
        alter(update -> update.renameColumn("id", "key")),
        "widened",
        alter(
            update ->
                update
                    .updateColumn("count", Types.LongType.get())
                    .makeColumnOptional("count")
                    .updateColumn("ratio", Types.DoubleType.get())
                    .updateColumn("price", Types.DecimalType.of(20, 2))),
        "replaced",
        alter(update -> update.deleteColumn("note"))
            .andThen(alter(update -> update.addColumn("note", text))),
        "nested",
        alter(update -> update.addColumn("point", "y", text).renameColumn("point.x", "z")),
        "partitioned",
        table -> table.updateSpec().addField(Expressions.bucket("id", 3)).commit());
  }

  private static Consumer<Table> alter(Consumer<UpdateSchema> change) {
    return table -> {
      UpdateSchema update = table.updateSchema();
      change.accept(update);
      update.commit();
    };
  }

  /** Has Frazil make three commits of random rows. Each has some new keys and some earlier ones. */
  private static void write(Table table, String mode, int seed) {
    table.refresh();
    boolean upserts = !mode.equals(APPEND);
    int key = table.schema().columns().indexOf(table.schema().findField(1));
    Map<String, String> options =
        upserts ? Map.of("upsert-enabled", "true", "upsert-mode", mode) : Map.of();
    try (Job job = new Job(table, options)) {
      for (int commit = 3 * seed; commit < 3 * seed + 3; commit++) {
        long id = 30L * commit;
        for (Record record : RandomRecords.generate(table.schema(), commit, 50)) {
          record.set(key, id++);
          byte kind = upserts && id % 7 == commit % 7 ? Writer.DELETE : Writer.INSERT;
          job.write(kind, Values.fields(record).toArray());
        }
        job.commit();
      }
    }
  }

  private static void compact(Table table) {
    assertThat(Call.compact(table).run().get("added_data_files")).isPositive();
  }

  private void check(String name, Table table) {
    List<List<Object>> rows = Rows.read(table);
    assertThat(rows).as(name).isNotEmpty();
    List<List<?>> expected =
        rows.stream().<List<?>>map(r -> (List<?>) expected(table.schema().asStruct(), r)).toList();
    checks.add(
        new Check(
            name, new Query(table), mayMisread(table), read -> Rows.assertSame(read, expected)));
  }

  private void check(ReadersTable table, String mode) {
    // Iceberg Java's generic reader loads all the fixed keys of a delete file into one array.
    if (!mode.equals("equality") || table.column.type.typeId() != TypeID.FIXED) {
      table.assertRows("Iceberg Java", table.readWithJava(Expressions.alwaysTrue()), any -> true);
    }
    String name = table.column.type + " by " + table.transform;
    table.table.refresh();
    boolean isKnownFault = mayMisread(table.table);
    checks.add(
        new Check(
            name,
            new Query(table.table),
            isKnownFault,
            rows -> table.assertRows("all rows", rows, any -> true)));
    for (Condition condition : table.conditions(CONDITIONS)) {
      if (ReadersTest.isComparable(table, condition.constant)) {
        checks.add(
            new Check(
                name + " where " + condition,
                new Query(table.table, condition.forPython()),
                isKnownFault || mayMisread(table, condition),
                rows ->
                    table.assertRows(
                        "matching rows",
                        rows,
                        v -> ReadersTest.isComparable(table, v) && condition.holdsInSql(v))));
      }
    }
  }

  private void assertChecks() {
    Map<Check, String> wrong = wrongAnswers(checks);
    wrong.keySet().stream().map(check -> check.query().table()).distinct().forEach(Twin::replace);
    Set<Check> alsoWrong = wrongAnswers(List.copyOf(wrong.keySet())).keySet();
    List<String> faults = new ArrayList<>();
    wrong.forEach(
        (check, error) -> {
          if (!alsoWrong.contains(check)) {
            faults.add("Only on Frazil's table, %s: %s".formatted(check.name(), error));
          } else if (!check.isKnownFault()) {
            faults.add("On Iceberg Java's table too, %s: %s".formatted(check.name(), error));
          }
        });
    if (!faults.isEmpty()) {
      throw new AssertionError(String.join("\n\n", faults));
    }
    assertThat(wrong.size()).as("the wrong answers").isLessThan(checks.size());
  }

  private Map<Check, String> wrongAnswers(List<Check> all) {
    List<Supplier<List<List<Object>>>> answers = read(all.stream().map(Check::query).toList());
    Map<Check, String> wrong = new LinkedHashMap<>();
    for (int i = 0; i < all.size(); i++) {
      try {
        all.get(i).assertion().accept(answers.get(i).get());
      } catch (AssertionError | RuntimeException e) {
        wrong.put(all.get(i), e.toString());
      }
    }
    return wrong;
  }
}
