package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** ORC and Avro files, as the official sink writes them. */
class FileFormatTest {
  @TempDir Path folder;

  /** The second insert of each format replaces rows, so there is every kind of delete file. */
  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void anUpsertedTableOfAllFormatsWithAChangedSchemaIsRead(int version) throws Exception {
    TableEnvironment sql =
        Cluster.tables(new StreamExecutionEnvironment(Cluster.configuration()), folder);
    Schema schema = AllTypes.schema(2, "c_time", "c_uuid");
    Tables.append(
        Tables.create(folder.resolve("db/given"), schema, 2),
        RandomRecords.generate(schema, version, 200));
    Table table =
        Tables.create(folder.resolve("db/t"), new Schema(schema.columns(), Set.of(1)), version);
    List<String> formats = List.of("orc", "avro", "parquet");
    for (int at = 0; at < 3; at++) {
      String rows = "SELECT * FROM iceberg.db.given WHERE MOD(id, %d) = 0".formatted(at + 1);
      sql.executeSql(
              "INSERT INTO iceberg.db.t /*+ OPTIONS('upsert-enabled'='true', 'write-format'='%s') */ %s UNION ALL %2$s"
                  .formatted(formats.get(at), rows))
          .await();
    }
    table.refresh();
    table
        .updateSchema()
        .updateColumn("c_float", Types.DoubleType.get())
        .renameColumn("c_string", "renamed")
        .deleteColumn("c_struct.a")
        .commit();
    assertThat(Tables.dataFiles(table).stream().map(DataFile::format).distinct()).hasSize(3);
    Table copy =
        Tables.create(folder.resolve("db/copied"), new Schema(table.schema().columns()), version);
    sql.executeSql("INSERT INTO frazil.db.copied SELECT * FROM frazil.db.t").await();
    assertThat(Rows.read(table)).hasSize(200);
    Rows.assertSame(Rows.read(copy), Rows.read(table));
  }
}
