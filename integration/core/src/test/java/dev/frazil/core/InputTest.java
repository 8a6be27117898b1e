package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Type.Kind;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Input that differs from the table: what is converted, what is filled in, and what is refused. */
class InputTest {
  private static final Schema SCHEMA =
      new Schema(
          required(1, "id", Types.LongType.get()),
          optional(2, "price", Types.DecimalType.of(5, 2)),
          optional(3, "note", Types.StringType.get()),
          optional(4, "ref", Types.UUIDType.get()),
          optional(5, "code", Types.FixedType.ofLength(2)),
          optional(6, "tags", Types.ListType.ofRequired(8, Types.IntegerType.get())),
          optional(7, "at", Types.StructType.of(required(9, "x", Types.DoubleType.get()))));
  private static final Field ID = new Field("id", Type.of(Kind.LONG), true);

  @TempDir Path folder;
  private Table table;

  @BeforeEach
  void createTable() {
    table = Tables.create(folder, SCHEMA, 3);
  }

  private Job job(Field... input) {
    return new Job(Job.plan(table, WritePlan.Engine.FLINK, List.of(input), Map.of()));
  }

  private static Field field(String name, Type type) {
    return new Field(name, type, true);
  }

  private void assertRefused(Field column, Object value, String... words) throws IOException {
    try (Job job = job(ID, column)) {
      assertThatThrownBy(() -> job.insert(1L, null).insert(2L, value).commit())
          .isInstanceOf(FrazilException.InvalidData.class)
          .hasMessageContainingAll(words)
          .hasMessageContaining(table.location());
      assertThatThrownBy(job::commit).hasMessageContaining("can only be closed");
    }
    assertUntouched();
  }

  private void assertUntouched() throws IOException {
    assertThat(Tables.snapshots(table)).isEmpty();
    try (Stream<Path> files = Files.walk(folder)) {
      assertThat(files.filter(Files::isRegularFile))
          .allMatch(file -> file.getParent().endsWith("metadata"));
    }
  }

  @Test
  void columnsAreMatchedByNameAndWidened() {
    UUID uuid = UUID.randomUUID();
    Type point = Type.struct(List.of(field("X", Type.of(Kind.FLOAT))));
    try (Job job =
        job(
            field("REF", Type.of(Kind.STRING)),
            field("at", point),
            field("price", Type.decimal(20, 1)),
            field("id", Type.of(Kind.INT)))) {
      job.insert(uuid.toString(), List.of(1.5f), new BigDecimal("-999.9"), 1)
          .insert(null, null, null, 2)
          .commit();
    }
    Rows.assertSame(
        Rows.read(table),
        List.of(
            Rows.row(1L, new BigDecimal("-999.90"), null, uuid, null, null, List.of(1.5)),
            Rows.row(2L, null, null, null, null, null, null)));
  }

  @Test
  void aMissingColumnGetsItsWriteDefault() {
    table
        .updateSchema()
        .addRequiredColumn("level", Types.IntegerType.get(), Literal.of(1))
        .updateColumnDefault("level", Literal.of(2))
        .updateColumnDefault("price", Literal.of(new BigDecimal("1.50")))
        .updateColumnDefault("note", Literal.of("it's"))
        .updateColumnDefault("ref", Literal.of(new UUID(1, 2)))
        .commit();
    try (Job job = job(ID)) {
      job.insert(1L).commit();
    }
    Rows.assertSame(
        Rows.read(table),
        List.of(Rows.row(1L, new BigDecimal("1.50"), "it's", new UUID(1, 2), null, null, null, 2)));
    assertThat(table.schema().findField("level").initialDefault()).isEqualTo(1);
  }

  @Test
  void badValuesNameTheirColumn() throws IOException {
    assertRefused(
        field("price", Type.decimal(10, 2)), new BigDecimal("1000.00"), "`price`", "overflows");
    assertRefused(
        field("price", Type.decimal(38, 0)), BigDecimal.TEN.pow(37), "`price`", "overflows");
    assertRefused(
        field("note", Type.of(Kind.STRING)), new byte[] {'a', (byte) 0xc3}, "`note`", "UTF-8");
    assertRefused(field("note", Type.of(Kind.STRING)), "lone \ud800", "`note`", "UTF-8");
    assertRefused(field("ref", Type.of(Kind.STRING)), "sixteen letters!", "`ref`", "UUID");
    assertRefused(field("code", Type.of(Kind.BINARY)), new byte[3], "`code`", "3 bytes");
    assertRefused(
        field("tags", Type.list(Type.of(Kind.INT), true)),
        Arrays.asList(1, null),
        "`tags.element`",
        "null");
    Type point = Type.struct(List.of(field("x", Type.of(Kind.DOUBLE))));
    assertRefused(field("at", point), Collections.singletonList(null), "`at.x`", "null");
  }

  @Test
  void aCharacterSplitBetweenTwoValuesIsInvalid() {
    try (Job job = job(ID, field("note", Type.of(Kind.STRING)))) {
      job.insert(1L, new byte[] {(byte) 0xc3}).insert(2L, new byte[] {(byte) 0xa9});
      assertThatThrownBy(job::commit).hasMessageContaining("UTF-8");
    }
  }

  @Test
  void aFailedWriterLeavesNoFile() throws IOException {
    Map<String, String> smallFiles = Map.of("target-file-size-bytes", "1000");
    try (Job job = new Job(Job.plan(table, WritePlan.Engine.FLINK, List.of(ID), smallFiles))) {
      LongStream.range(0, 5000).forEach(job::insert);
      assertThatThrownBy(() -> job.insert((Object) null).commit())
          .hasMessageContaining("required column `id` has a null");
    }
    FailPoints.arm(Point.UPLOAD, table.location(), 3, 1);
    try (Job job = new Job(Job.plan(table, WritePlan.Engine.FLINK, List.of(ID), smallFiles))) {
      LongStream.range(0, 4000).forEach(job::insert);
      assertThatThrownBy(job::commit).isInstanceOf(FrazilException.Storage.class);
    }
    assertUntouched();
  }

  @Test
  void aChangeNeedsAKey() {
    try (Job job = job(ID)) {
      assertThatThrownBy(() -> job.write(Writer.DELETE, 1L).commit())
          .hasMessageContaining("needs a key");
    }
  }

  @Test
  void aSchemaThatDoesNotMatchNamesTheColumn() {
    assertThatThrownBy(() -> job(ID, field("prise", Type.decimal(5, 2))))
        .hasMessageContainingAll("`prise`", "did you mean `price`");
    assertThatThrownBy(() -> job(ID, field("price", Type.decimal(5, 3))))
        .hasMessageContaining("`price` is decimal(5, 3) in the input");
    assertThatThrownBy(() -> job(field("id", Type.of(Kind.STRING))))
        .hasMessageContaining("`id` is string in the input and long");
    assertThatThrownBy(() -> job(field("note", Type.of(Kind.STRING))))
        .hasMessageContaining("required column `id`");
    assertThatThrownBy(() -> job(ID, field("ID", Type.of(Kind.LONG))))
        .hasMessageContaining("twice");
  }

  @ParameterizedTest
  @CsvSource({
    "upsert-enable, true, did you mean `upsert-enabled`",
    "upsert-enabled, yes, `upsert-enabled` must be",
    "upsert-enabled, true, needs a key",
    "shred-variants, true, `shred-variants` is not supported",
    "write-format, orc, `write-format`",
    "write.format.default, avro, `write.format.default`",
    "memory-budget, 1mb, `memory-budget` must be at least",
    "memory-budget, lots, memory-budget` must be a size",
    "compression-codec, lzo, compression-codec` must be one of",
    "compression-level, 99, compression-level` must be from",
    "target-file-size-bytes, 0, `target-file-size-bytes`",
    "distribution-mode, random, distribution-mode` must be one of",
    "write.data.path, ftp://host/data, `ftp`",
    "commit.retry.num-retries, many, `commit.retry.num-retries`",
  })
  void aBadOptionIsNamed(String option, String value, String message) {
    assertThatThrownBy(() -> new Job(table, Map.of(option, value)))
        .isInstanceOf(FrazilException.class)
        .hasMessageContaining(message);
  }

  @Test
  void aTypeThatFrazilOnlyReadsIsRefusedByName() {
    table.updateSchema().addColumn("shape", Types.GeometryType.crs84()).commit();
    assertThatThrownBy(() -> job(ID))
        .isInstanceOf(FrazilException.Unsupported.class)
        .hasMessageContaining("geometry");
  }
}
