package dev.frazil.core;

import static dev.frazil.servers.Program.HOST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.azure.storage.blob.BlobContainerClient;
import com.azure.storage.blob.BlobServiceClientBuilder;
import com.azure.storage.blob.sas.BlobContainerSasPermission;
import com.azure.storage.blob.sas.BlobServiceSasSignatureValues;
import com.azure.storage.common.StorageSharedKeyCredential;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.TableHandle;
import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import java.net.URI;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.io.FileIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Azurite. */
class AzureTest extends StoreSuite {
  private static final String ACCOUNT_HOST = "ice.dfs.core.windows.net";
  private static final String KEY =
      Base64.getEncoder().encodeToString(new byte[] {1, 2, 3, 4, 5, 6});
  private static final int PORT = Program.freePort();
  private static final String ENDPOINT = "http://" + HOST + ":" + PORT + "/ice";
  private static final BlobContainerClient CONTAINER = start();

  private static BlobContainerClient start() {
    new Program(
            List.of(
                "env",
                "AZURITE_ACCOUNTS=ice:" + KEY,
                Program.installed("azurite", "azurite-blob"),
                "--blobHost=" + HOST,
                "--blobPort=" + PORT,
                "--inMemoryPersistence",
                "--skipApiVersionCheck",
                "--disableTelemetry",
                "--silent"))
        .awaitPort(PORT);
    return new BlobServiceClientBuilder()
        .endpoint(ENDPOINT)
        .credential(new StorageSharedKeyCredential("ice", KEY))
        .buildClient()
        .createBlobContainer("lake");
  }

  @Override
  String root() {
    return "abfss://lake@" + ACCOUNT_HOST;
  }

  @Override
  Map<String, String> properties() {
    return Map.of(
        "adls.connection-string." + ACCOUNT_HOST,
        ENDPOINT,
        "adls.auth.shared-key.account.name",
        "ice",
        "adls.auth.shared-key.account.key",
        KEY);
  }

  @Override
  FileIO io() {
    return CatalogUtil.loadFileIO("org.apache.iceberg.azure.adlsv2.ADLSFileIO", properties(), null);
  }

  /** Azurite lacks the Data Lake API, which Iceberg Java deletes through. */
  @Override
  void delete(String location) {
    CONTAINER.getBlobClient(location.substring(root().length() + 1)).delete();
  }

  /** OneLake refuses a request to the container, and so does a token for one directory. */
  @Test
  void eachBlobIsDeletedByARequestOfItsOwn() {
    try (Proxy proxy = new Proxy(URI.create("http://" + HOST + ":" + PORT))) {
      proxy.follow(
          (request, server) ->
              request.target().contains("comp=batch")
                  ? Reply.error(400, "BadRequest")
                  : server.apply(request));
      String folder = Samples.newName();
      TableHandle table =
          Samples.create(
              Samples.with(
                  properties(),
                  "adls.connection-string." + ACCOUNT_HOST,
                  proxy.uri() + "/ice",
                  "type",
                  "hadoop",
                  "warehouse",
                  root() + "/" + folder),
              List.of());
      Samples.append(table, List.of(Samples.row(1)));
      Call.compact(table).run();
      assertThat(Call.expire(table).run()).containsEntry("deleted_data_files", 1);
      table.drop();
      assertThat(CONTAINER.listBlobs())
          .noneMatch(blob -> blob.getName().matches(folder + "/.*/t/.*"));
    }
  }

  @Test
  void aSasTokenOrAbfsKeyServesAsWell() {
    String sas =
        CONTAINER.generateSas(
            new BlobServiceSasSignatureValues(
                OffsetDateTime.now(ZoneOffset.UTC).plusHours(1),
                BlobContainerSasPermission.parse("racwdl")));
    Map.of("adls.sas-token.", sas, "hadoop.fs.azure.account.key.", KEY)
        .forEach(
            (start, secret) -> {
              Map<String, String> catalog = Samples.with(catalog(), start + ACCOUNT_HOST, secret);
              catalog.keySet().removeIf(key -> key.startsWith("adls.auth."));
              TableHandle table = Samples.create(catalog, List.of());
              Samples.append(table, List.of(Samples.row(1)));
              assertThat(Scans.read(table)).containsExactly(Samples.row(1));
            });
  }

  @Test
  @Timeout(20)
  void aWrongKeyIsNamed() {
    Catalog wrong = Catalog.of(Samples.with(catalog(), "adls.auth.shared-key.account.key", "AAAA"));
    assertThatThrownBy(() -> wrong.listNamespaces(List.of()))
        .hasMessageContaining("`adls.auth.shared-key.*`");
  }
}
