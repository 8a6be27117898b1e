package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Files that only the official connector writes. */
class FileFormatTest {
  private final String name = Session.newName();
  private final String theirs = "default_iceberg.db." + name;

  /** Has Frazil copy the table into Parquet, where Iceberg Java can check each value. */
  private void assertReadAsByIcebergJava(int version) {
    Table table = Tables.load(Session.location(name));
    String copy = Session.newName();
    Table target =
        Tables.create(Session.location(copy), new Schema(table.schema().columns()), version);
    SPARK.sql("INSERT INTO frazil.db.%s SELECT * FROM frazil.db.%s".formatted(copy, name));
    assertThat(Rows.read(table)).isNotEmpty();
    Rows.assertSame(Rows.read(target), Rows.read(table));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void aTableOfAllFormatsWithDeletesAndAChangedSchemaIsRead(int version) {
    Schema schema = AllTypes.schema(2, "c_time");
    String given = Session.newName();
    Tables.append(
        Tables.create(Session.location(given), schema, 2),
        RandomRecords.generate(schema, version, 300));
    PartitionSpec spec = PartitionSpec.builderFor(schema).bucket("id", 2).build();
    Table table =
        Tables.create(
            Session.location(name),
            schema,
            spec,
            version,
            Map.of("write.delete.mode", "merge-on-read"));
    GenericRecord bucket = GenericRecord.create(spec.partitionType());
    bucket.set(0, 0);
    List<String> formats = List.of("orc", "avro", "parquet");
    for (int at = 0; at < 3; at++) {
      table.refresh();
      table.updateProperties().set("write.format.default", formats.get(at)).commit();
      Official.sql(
          "INSERT INTO %s SELECT * FROM default_iceberg.db.%s WHERE pmod(id, 3) = %d"
              .formatted(theirs, given, at));
      Official.sql("DELETE FROM %s WHERE pmod(id, 11) = %d".formatted(theirs, at));
      Writes.deleteKeys(table, bucket, "id", 20L + at, 30L + at, 40L + at);
    }
    table
        .updateSchema()
        .updateColumn("c_int", Types.LongType.get())
        .renameColumn("c_string", "renamed")
        .deleteColumn("c_struct.a")
        .addColumn("added", Types.StringType.get())
        .commit();
    assertThat(Tables.dataFiles(table).stream().map(DataFile::format).distinct()).hasSize(3);
    assertReadAsByIcebergJava(version);
  }

  /**
   * Most rows have one shape, which the writer shreds, and the others depart from it in each way.
   */
  @Test
  @Tag("variants")
  void aShreddedVariantIsPutTogetherAgain() throws IOException {
    Official.sql(
        "CREATE TABLE "
            + theirs
            + " (id BIGINT, v VARIANT) TBLPROPERTIES ('format-version'='3', 'write.parquet.shred-variants'='true')");
    Official.sql(
        """
        INSERT INTO %s SELECT id, parse_json(CASE
          WHEN id = 191 THEN NULL WHEN id = 192 THEN 'null' WHEN id = 193 THEN '"text"' WHEN id = 194 THEN '{}'
          WHEN id = 195 THEN '{"n": "no number", "rare": [1, {"a": null}], "tags": 7, "in": []}'
          WHEN id = 196 THEN '{"n": null, "tags": [null, 1, "x"], "in": {"other": true}}'
          WHEN id = 197 THEN '{"tags": ' || to_json(array_repeat(repeat('y', 300), 300)) || '}'
          ELSE '{"n": ' || id * 1000 || ', "price": 1.25, "d": 1e3, "ok": true, "tags": ["é", "b"], "in": {"s": "' || id || '"}}'
        END) FROM range(0, 200, 1, 1)"""
            .formatted(theirs));
    Path file = Path.of(Tables.dataFiles(Tables.load(Session.location(name))).get(0).location());
    assertThat(Files.readString(file, ISO_8859_1).split("typed_value", -1).length).isGreaterThan(9);
    String query =
        "SELECT id, to_json(v), schema_of_variant(v), try_variant_get(v, '$.in.s', 'int') FROM %s.db."
            + name
            + " ORDER BY id";
    assertThat(Session.run(SPARK, query.formatted("frazil")))
        .hasSize(200)
        .isEqualTo(Session.text(Official.sql(query.formatted("default_iceberg"))));
  }
}
