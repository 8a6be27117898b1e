package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.hadoop.HadoopCatalog;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The path catalog, beside Iceberg Java's. */
class CatalogTest {
  private static final List<String> DB = List.of("my db");

  @TempDir Path folder;

  private Catalog catalog() {
    return Catalog.of(
        Map.of(
            "type",
            "hadoop",
            "warehouse",
            "file://" + folder + "/lake",
            "table-default.owner",
            "ice"));
  }

  private TableDefinition allTypes() {
    TableDefinition like =
        Job.ref(Tables.create(folder.resolve("like"), AllTypes.schema(3), 3)).load();
    List<PartitionField> partitioning =
        List.of(
            new PartitionField(List.of("c_timestamp"), PartitionField.Transform.DAY, 0),
            new PartitionField(List.of("c_struct", "a"), PartitionField.Transform.BUCKET, 2));
    return new TableDefinition(
        like.columns(), List.of("id"), partitioning, Map.of("format-version", "3"), null);
  }

  @Test
  void icebergJavaOpensAndChangesWhatFrazilCreates() throws IOException {
    TableDefinition definition = allTypes();
    TableHandle ref = catalog().table(DB, "t%41#");
    ref.create(definition);
    try (HadoopCatalog official =
        new HadoopCatalog(new Configuration(), "file://" + folder + "/lake")) {
      Table table = official.loadTable(TableIdentifier.of("my db", "t%41#"));
      assertThat(table.schema().asStruct()).isEqualTo(AllTypes.schema(3).asStruct());
      assertThat(table.schema().identifierFieldNames()).containsExactly("id");
      assertThat(table.spec().fields())
          .extracting(f -> f.name())
          .containsExactly("c_timestamp_day", "c_struct.a_bucket");
      assertThat(table.properties())
          .containsEntry("owner", "ice")
          .containsEntry("write.parquet.compression-codec", "zstd");
      table.updateProperties().set("team", "snow").commit();
    }
    assertThat(ref.load().properties())
        .containsEntry("team", "snow")
        .containsEntry("format-version", "3");
    assertThat(ref.load().partitioning()).isEqualTo(definition.partitioning());
  }

  @Test
  void aStaleHintOrADamagedHeadNeverGivesAnOlderVersion() throws IOException {
    Table table = Tables.create(folder, CommitTest.IDS, 2);
    table.updateProperties().set("team", "snow").commit();
    Files.writeString(folder.resolve("metadata/version-hint.text"), "1");
    assertThat(Job.ref(table).load().properties()).containsKey("team");
    Files.writeString(folder.resolve("metadata/v2.metadata.json"), "{\"format-version\":2,");
    assertThatThrownBy(Job.ref(table)::load)
        .isInstanceOf(FrazilException.Corrupt.class)
        .hasMessageContaining("v2.metadata.json");
  }

  @ParameterizedTest
  @ValueSource(strings = {"..", "a/b", ""})
  void aNameCannotLeaveItsFolder(String name) {
    assertThatThrownBy(catalog().table(DB, name)::drop)
        .isInstanceOf(FrazilException.InvalidArgument.class);
    assertThatThrownBy(() -> catalog().dropNamespace(List.of(name)))
        .isInstanceOf(FrazilException.InvalidArgument.class);
  }

  @Test
  void aJavaCatalogGetsUnknownOptionsButNotMisspeltOnes() {
    Map<String, String> own = Map.of("catalog-impl", "com.example.Lake", "api-key", "k");
    Map<String, String> all =
        Samples.with(own, "upsert-enabeld", "true", "write.upsert.enabled", "true", "tag", "t");
    assertThat(Catalog.propertiesAmong(all)).isEqualTo(own);
  }

  @Test
  void badPropertiesAreNamed() {
    assertThatThrownBy(() -> Catalog.of(Map.of("type", "hadoop", "warehose", "/lake")))
        .hasMessageContaining("did you mean `warehouse`");
    assertThatThrownBy(() -> Catalog.of(Map.of("type", "hadoop")))
        .hasMessageContaining("`warehouse`");
    assertThatThrownBy(() -> Catalog.of(Map.of("type", "mystery"))).hasMessageContaining("mystery");
  }
}
