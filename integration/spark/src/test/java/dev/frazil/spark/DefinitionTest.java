package dev.frazil.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every clause that defines a table is honoured or refused. */
class DefinitionTest {
  private final String name = Session.newName();
  private final Path location = Session.location(name);

  private List<String> sql(String statement) {
    return Session.run(Session.FOR_UPDATES, statement.replace("$t", "frazil.db." + name));
  }

  @Test
  void charAndVarcharColumnsAreStrings() {
    sql("CREATE TABLE $t (a VARCHAR(5), b CHAR(2), c ARRAY<VARCHAR(3)>)");
    sql("ALTER TABLE $t ADD COLUMN d STRUCT<e: CHAR(1)>");
    sql("INSERT INTO $t VALUES ('abc', 'de', array('f'), named_struct('e', 'g'))");
    Schema schema = Tables.load(location).schema();
    assertThat(Stream.of("a", "b", "c.element", "d.e").map(schema::findType))
        .containsOnly(Types.StringType.get());
    assertThat(sql("SELECT a, b, c[0], d.e FROM $t")).containsExactly("[abc,de,f,g]");
    sql("REPLACE TABLE $t (a VARCHAR(9))");
    assertThat(sql("DESCRIBE $t")).containsExactly("[a,string,null]");
  }

  /** Spark 3 has no such clause. */
  @ParameterizedTest
  @ValueSource(strings = {"copy-on-write", "merge-on-read"})
  void aMergeWithSchemaEvolutionKeepsTheNewColumn(String mode) {
    sql("CREATE TABLE $t (id INT) TBLPROPERTIES ('write.merge.mode' = '" + mode + "')");
    sql("INSERT INTO $t VALUES (1), (2)");
    String merge =
        "MERGE WITH SCHEMA EVOLUTION INTO $t t USING (VALUES (2, 'b'), (3, 'c') s(id, note)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";
    if (!Session.IS_SPARK_4) {
      assertThatThrownBy(() -> sql(merge)).hasMessageContaining("PARSE_SYNTAX_ERROR");
      return;
    }
    sql(merge);
    Rows.assertSame(
        Rows.read(Tables.load(location)),
        List.of(Rows.row(1, null), Rows.row(2, "b"), Rows.row(3, "c")));
  }

  @Test
  void aTableWhoseFilesOthersMayUseIsNotPurged() {
    sql("CREATE TABLE $t TBLPROPERTIES ('gc.enabled' = 'false') AS SELECT 1 AS id");
    assertThatThrownBy(() -> sql("DROP TABLE $t PURGE"))
        .hasMessageContaining("`gc.enabled` is false");
    Rows.assertSame(Rows.read(Tables.load(location)), List.of(Rows.row(1)));
  }

  @Test
  void aPartOfATableIsNotDropped() {
    sql("CREATE TABLE $t AS SELECT 1 AS id");
    assertThatThrownBy(() -> sql("DROP TABLE $t.branch_main"))
        .hasMessageContaining("is a part of the table");
  }

  @ParameterizedTest
  @CsvSource({
    "frazil.upsert-mod, index, did you mean `frazil.upsert-mode`",
    "frazil.dirty.max-cont, 10, did you mean `frazil.dirty.max-count`",
    "commit.retry.num-retries, x, `commit.retry.num-retries` must be"
  })
  void aWrongPropertyIsRefused(String key, String value, String message) {
    String properties = " TBLPROPERTIES ('%s' = '%s')".formatted(key, value);
    assertThatThrownBy(() -> sql("CREATE TABLE $t (id INT)" + properties))
        .hasMessageContaining(message);
    sql("CREATE TABLE $t (id INT)");
    assertThatThrownBy(() -> sql("ALTER TABLE $t SET" + properties)).hasMessageContaining(message);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"bucket(3000000000, id)", "truncate(4294967297, id)", "truncate(2.5, id)"})
  void aWidthThatIcebergCannotStoreIsRefused(String field) {
    assertThatThrownBy(() -> sql("CREATE TABLE $t (id INT) PARTITIONED BY (" + field + ")"))
        .hasMessageContaining("above zero");
    sql("CREATE TABLE $t (id INT)");
    assertThatThrownBy(() -> sql("ALTER TABLE $t ADD PARTITION FIELD " + field))
        .isInstanceOf(RuntimeException.class);
    assertThat(Tables.load(location).spec().isUnpartitioned()).isTrue();
  }

  /** Spark 3 cannot parse most of these. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "(s STRING COLLATE UTF8_LCASE) | collat",
        "(s STRING) DEFAULT COLLATION UTF8_LCASE | collat",
        "(id INT, CONSTRAINT positive CHECK (id > 0)) | constraint",
        "(id INT PRIMARY KEY) | constraint",
        "(id INT DEFAULT 1) | default",
        "(id INT, twice INT GENERATED ALWAYS AS (id * 2)) | generated",
        "(id INT) CLUSTER BY (id) | cluster"
      })
  void aClauseThatTheTableCannotKeepIsRefused(String definition, String subject) {
    for (String verb : List.of("CREATE", "CREATE OR REPLACE")) {
      assertThatThrownBy(() -> sql(verb + " TABLE $t " + definition))
          .hasMessageMatching("(?is).*(PARSE_SYNTAX_ERROR|" + subject + ").*");
    }
    assertThat(location.resolve("metadata")).doesNotExist();
  }
}
