package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Change;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A setting is honoured or refused by name, and means the same to every driver. */
class SettingsTest {
  @TempDir Path folder;

  private Map<String, String> catalog() {
    return Map.of("type", "hadoop", "warehouse", folder.toString());
  }

  private Path location(TableHandle table) {
    return folder.resolve(table.toString().replace('.', '/'));
  }

  @ParameterizedTest
  @CsvSource({
    "frazil.upsert-mod, index, did you mean `frazil.upsert-mode`",
    "frazil.dirty.max-cont, 10, did you mean `frazil.dirty.max-count`",
    "commit.retry.num-retries, x, must be a number",
    "gc.enable, false, did you mean `gc.enabled`"
  })
  void aWrongPropertyIsRefusedWhereverItIsSet(String key, String value, String message) {
    assertThatThrownBy(() -> Samples.create(catalog(), Samples.KEY, key, value))
        .hasMessageContainingAll(key, message);
    TableHandle table = Samples.create(catalog(), Samples.KEY);
    assertThatThrownBy(() -> table.alter(List.of(Change.property(key, value))))
        .hasMessageContainingAll(key, message);
    assertThatThrownBy(() -> new Job(table, Map.of(key, value)).close()).hasMessageContaining(key);
  }

  @Test
  void aMisspeltPropertyThatAnotherWriterStoredStopsWritesUntilItIsRemoved() {
    TableHandle table = Samples.create(catalog(), Samples.KEY);
    Tables.load(location(table)).updateProperties().set("frazil.upsert-mod", "index").commit();
    assertThatThrownBy(() -> Samples.append(table, List.of(Samples.row(1))))
        .hasMessageContaining("frazil.upsert-mod");
    table.alter(List.of(Change.property("frazil.upsert-mod", null)));
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(Scans.read(table)).hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anOptionThatIsStoredUnderItsBareNameHoldsForTheCommand(boolean byJava) {
    TableHandle table = Samples.create(catalog(), Samples.KEY);
    if (byJava) {
      Tables.load(location(table)).updateProperties().set("upsert-mode", "index").commit();
    } else {
      table.alter(List.of(Change.property("upsert-mode", "index")));
    }
    Loads loads = new Loads(folder, location(table));
    loads.load(loads.file("a.csv", "id,part,seq\n1,0,1\n"));
    loads.load(loads.file("b.csv", "id,part,seq\n1,0,2\n"));
    assertThat(Tables.deleteFiles(loads.table()))
        .map(DeleteFile::content)
        .containsExactly(FileContent.POSITION_DELETES);
  }

  @Test
  void aWidthThatJavaCannotReadIsRefused() {
    Loads loads = new Loads(folder);
    String file = loads.file("a.csv", "id\n1\n");
    assertThat(loads.refusal(file, "--partition-by", "bucket(3000000000, id)"))
        .contains("2147483647");
  }

  @Test
  void aVariableThatIsNotSetIsNamed() {
    Map<String, String> rest =
        Map.of(
            "uri", "http://127.0.0.1:" + Program.freePort(),
            "token", "env:FRAZIL_TEST_UNSET",
            "rest.client.max-retries", "0");
    assertThat(Command.run(rest, "show", "db.t").err()).contains("`token`", "FRAZIL_TEST_UNSET");
  }

  @Test
  void aColumnThatIsGivenTheTypeUuidHasIt() {
    Loads loads = new Loads(folder);
    String id = new UUID(-1, 10).toString();
    String file =
        loads.file("a.csv", "id,n\n" + id + ",1\n" + id.toUpperCase(Locale.ROOT) + ",2\n");
    loads.load(file, "--type", "id=uuid", "--key", "id");
    assertThat(loads.columns()).contains("id uuid");
    loads.assertRows(List.of(row(UUID.fromString(id), 2L)));
  }

  @ParameterizedTest
  @CsvSource({
    "write.upsert.enabled=true, --key",
    "frazil.maintenance.enabled=true, frazil maintain",
    "write.metadata.previous-versions-max=1, set it on the table"
  })
  void aLoadRefusesAnOptionThatItWouldOverride(String option, String remedy) {
    Loads loads = new Loads(folder);
    assertThat(loads.refusal(loads.file("a.csv", "id\n1\n"), "-o", option)).contains(remedy);
  }

  @ParameterizedTest
  @CsvSource({
    "gs://lake, fs.gs.encryption.key",
    "gs://lake, fs.gs.auth.impersonation.service.account",
    "abfss://lake@account.dfs.core.windows.net, fs.azure.encryption.encoded.client-provided-key",
    "abfss://lake@account.dfs.core.windows.net, fs.azure.client-provided-encryption-key",
    "s3a://lake, fs.s3a.encryption.context"
  })
  void hadoopsEncryptionAndIdentityAreNotIgnored(String warehouse, String key) {
    String endpoint = "http://127.0.0.1:" + Program.freePort();
    Map<String, String> properties =
        Samples.with(
            Map.of("type", "hadoop", "warehouse", warehouse, "hadoop." + key, "x"),
            "gcs.service.host",
            endpoint,
            "gcs.oauth2.token",
            "token",
            "gcs.retry.num-retries",
            "0",
            "adls.connection-string.account",
            endpoint,
            "adls.token",
            "token",
            "adls.retry.num-retries",
            "0",
            "s3.endpoint",
            endpoint,
            "s3.access-key-id",
            "id",
            "s3.secret-access-key",
            "secret",
            "s3.retry.num-retries",
            "0",
            "client.region",
            "us-east-1");
    assertThatThrownBy(() -> Catalog.of(properties).listNamespaces(List.of()))
        .hasMessageContainingAll(key, "not supported");
  }

  @Test
  void aJdbcParameterThatOnlyJavaHonoursIsNotDropped() {
    String uri = "jdbc:postgresql://127.0.0.1:" + Program.freePort() + "/db?channelBinding=require";
    Map<String, String> jdbc = Map.of("uri", uri, "warehouse", folder.toString());
    assertThat(Command.run(jdbc, "show", "db.t").err()).contains("needs a JVM");
  }
}
