package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Type.Kind;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code schema-sync = evolve}, and a writer that follows what others change. */
class SchemaSyncTest {
  private static final Map<String, String> EVOLVE = Map.of("schema-sync", "evolve");

  @TempDir Path folder;

  private static Field field(String name, Kind kind) {
    return new Field(name, Type.of(kind), true);
  }

  private static Job evolving(Table table, Field... input) {
    return new Job(Job.plan(table, WritePlan.Engine.FLINK, List.of(input), EVOLVE));
  }

  @Test
  void columnsAreAddedWidenedAndRelaxedByName() {
    Schema schema =
        new Schema(
            List.of(
                required(1, "id", Types.IntegerType.get()),
                required(2, "gone", Types.StringType.get()),
                required(3, "price", Types.DecimalType.of(4, 2)),
                optional(
                    4,
                    "points",
                    Types.ListType.ofRequired(
                        5, Types.StructType.of(required(6, "x", Types.FloatType.get()))))),
            Set.of(1));
    Table table =
        Tables.create(
            folder,
            schema,
            PartitionSpec.builderFor(schema).bucket("id", 4).build(),
            2,
            Map.of("write.upsert.enabled", "true"));
    try (Job job = new Job(table)) {
      job.insert(1, "a", new BigDecimal("1.00"), List.of(List.of(0.5f)))
          .insert(2, "b", new BigDecimal("2.00"), null)
          .commit();
    }
    Field[] input = {
      new Field("added", Type.of(Kind.DATE), false, "when"),
      new Field(
          "POINTS",
          Type.list(Type.struct(List.of(field("y", Kind.LONG), field("x", Kind.DOUBLE))), true),
          true),
      new Field("price", Type.decimal(6, 1), true),
      field("id", Kind.LONG)
    };
    for (int round = 0; round < 2; round++) {
      try (Job job = evolving(table, input)) {
        job.insert(LocalDate.EPOCH, List.of(List.of(7L, 0.1)), new BigDecimal("12345.6"), 2L)
            .commit();
      }
    }
    Rows.assertSame(
        Rows.read(table),
        List.of(
            Rows.row(1L, "a", new BigDecimal("1.00"), List.of(Arrays.asList(0.5, null)), null),
            Rows.row(
                2L, null, new BigDecimal("12345.60"), List.of(List.of(0.1, 7L)), LocalDate.EPOCH)));
    assertThat(table.schemas()).hasSize(2);
    assertThat(table.schema().asStruct())
        .hasToString(
            "struct<1: id: required long, 2: gone: optional string, 3: price: optional decimal(7, 2), 4: points: optional list<struct<6: x: optional double, 8: y: optional long>>, 7: added: optional date (when)>");
  }

  @Test
  void aDefaultIsWidenedWithItsColumnAndAnIdIsNeverReused() {
    Table table = Tables.create(folder, CommitTest.IDS, 3);
    table
        .updateSchema()
        .addRequiredColumn("n", Types.IntegerType.get(), Expressions.lit(5))
        .addColumn("old", Types.LongType.get())
        .commit();
    int dropped = table.schema().findField("old").fieldId();
    table.updateSchema().deleteColumn("old").commit();
    evolving(table, new Field("n", Type.of(Kind.LONG), false), field("old", Kind.STRING)).close();
    table.refresh();
    assertThat(table.schema().findField("n").initialDefault()).isEqualTo(5L);
    assertThat(table.schema().findField("old").fieldId()).isGreaterThan(dropped);
  }

  @Test
  void whatWouldLoseSomethingIsRefusedWithBothSchemasAndChangesNothing() {
    Schema schema =
        new Schema(
            optional(1, "n", Types.LongType.get()),
            optional(2, "price", Types.DecimalType.of(38, 2)));
    Table table = Tables.create(folder, schema, 2);
    for (Field lossy :
        List.of(
            field("n", Kind.DOUBLE),
            field("n", Kind.STRING),
            new Field("n", Type.list(Type.of(Kind.LONG), true), true),
            new Field("price", Type.decimal(5, 3), true),
            new Field("price", Type.decimal(38, 0), true))) {
      assertThatThrownBy(() -> evolving(table, field("added", Kind.INT), lossy))
          .isInstanceOf(FrazilException.InvalidArgument.class)
          .hasMessageContainingAll(
              "without loss",
              "table: n long, price decimal(38, 2)",
              "input: added int, " + lossy.name());
    }
    assertThatThrownBy(() -> evolving(table, field("fine", Kind.TIMESTAMP_NS)))
        .hasMessageContaining("timestamp_ns");
    Map<String, String> wrong = Samples.with(EVOLVE, "compression-codec", "zip");
    assertThatThrownBy(
            () -> Job.plan(table, WritePlan.Engine.FLINK, List.of(field("added", Kind.INT)), wrong))
        .hasMessageContaining("zip");
    table.refresh();
    assertThat(table.schemas()).hasSize(1);
  }

  /** Writes the next changes with a writer that follows, and commits them. */
  private static void commit(Job job, ChangeStream stream) {
    job.write(stream.next(200)).commit();
  }

  private static Job following(Table table, String mode) {
    Map<String, String> options =
        Map.of("upsert-enabled", "true", "upsert-mode", mode, "table-refresh-interval", "0 s");
    return new Job(
        Job.plan(table, WritePlan.Engine.FLINK, Job.ref(table).load().columns(), options), 1);
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void aWriterFollowsAColumnAndASpecThatOthersAdd(String mode) {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 3);
    ChangeStream stream = new ChangeStream(1, 100);
    try (Job job = following(table, mode)) {
      commit(job, stream);
      table.refresh();
      table.updateSchema().addColumn("added", Types.IntegerType.get(), Expressions.lit(5)).commit();
      table.updateSpec().addField("part").commit();
      commit(job, stream);
      commit(job, stream);
      assertThat(job.writer.index().rowsLoaded()).isZero();
    }
    Rows.assertSame(
        Rows.read(table).stream().map(row -> row.subList(0, 4)).toList(), stream.expected());
    int added = table.schema().findField("added").fieldId();
    assertThat(Tables.dataFiles(table))
        .filteredOn(file -> file.dataSequenceNumber() > 1)
        .isNotEmpty()
        .allMatch(file -> file.specId() == 1 && file.nullValueCounts().get(added) == 0);
    Partitions.assertRowsBelong(table);
  }

  @Test
  void aWriterKeepsItsColumnsWhenTheirNamesMove() {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    ChangeStream stream = new ChangeStream(1, 100);
    try (Job job = following(table, "equality")) {
      table.updateSchema().renameColumn("val", "former").commit();
      commit(job, stream);
      table.refresh();
      table.updateSchema().addColumn("val", Types.StringType.get()).commit();
      commit(job, stream);
    }
    Rows.assertSame(
        Rows.read(table).stream().map(row -> row.subList(0, 4)).toList(), stream.expected());
  }
}
