package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.TableHandle;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Drops and expiry delete the files that the table's properties give them, and no others. */
class DeletedFilesTest {
  @TempDir Path folder;

  private TableHandle table(String type, String... properties) {
    Map<String, String> catalog = Map.of("type", type, "warehouse", folder + "/lake");
    String uri = "jdbc:sqlite:" + folder.resolve("catalog");
    TableHandle table =
        Samples.create(
            type.equals("jdbc") ? Samples.with(catalog, "uri", uri) : catalog,
            List.of(),
            properties);
    Samples.append(table, List.of(Samples.row(1)));
    return table;
  }

  private List<Path> files(String ending) throws IOException {
    try (Stream<Path> files = Files.walk(folder)) {
      return files.filter(file -> file.toString().endsWith(ending)).toList();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"hadoop", "jdbc"})
  void filesThatMayBeSharedOutliveTheirTable(String type) throws IOException {
    TableHandle table = table(type, "gc.enabled", "false");
    assertThatThrownBy(table::purge).hasMessageContaining("`gc.enabled` is false");
    assertThat(Scans.read(table)).hasSize(1);
    table.drop();
    assertThat(table.exists()).isFalse();
    assertThat(files(".parquet")).hasSize(1);
  }

  @Test
  void aPurgeFindsDataOutsideTheTablesFolder() throws IOException {
    table("hadoop", "write.data.path", folder + "/elsewhere").purge();
    assertThat(files(".parquet")).isEmpty();
  }

  @Test
  void aTableWhoseMetadataIsDamagedCanBeDropped() throws IOException {
    TableHandle table = table("hadoop");
    Files.writeString(files("v2.metadata.json").get(0), "{");
    table.drop();
    assertThat(table.exists()).isFalse();
  }

  @Test
  void expiryKeepsOldMetadataFilesByDefault() throws IOException {
    TableHandle table = table("hadoop", "write.metadata.previous-versions-max", "1");
    for (int id = 2; id < 5; id++) {
      Samples.append(table, List.of(Samples.row(id)));
    }
    List<Path> before = files(".metadata.json");
    Call.expire(table).run();
    assertThat(files(".metadata.json")).containsAll(before);
  }
}
