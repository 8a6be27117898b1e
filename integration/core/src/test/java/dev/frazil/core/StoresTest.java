package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import dev.frazil.servers.S3;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.io.FileIO;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The stores that need no server beyond S3. */
@Tag("remote")
class StoresTest {
  /** It takes any scheme. */
  private static final FileIO S3_IO =
      CatalogUtil.loadFileIO(S3FileIO.class.getName(), S3.properties(S3.ENDPOINT), null);

  @Nested
  class Local extends StoreSuite {
    private final String root = "file://" + Program.folder();

    @Override
    String root() {
      return root;
    }

    @Override
    Map<String, String> properties() {
      return Map.of();
    }

    @Override
    FileIO io() {
      return new HadoopFileIO(new Configuration());
    }
  }

  @Nested
  class S3Properties extends StoreSuite {
    @Override
    String root() {
      return "s3://lake";
    }

    @Override
    Map<String, String> properties() {
      return S3.properties(S3.ENDPOINT);
    }

    @Override
    FileIO io() {
      return S3_IO;
    }
  }

  @Nested
  class S3aSettings extends S3Properties {
    @Override
    String root() {
      return "s3a://lake";
    }

    @Override
    Map<String, String> properties() {
      return Map.of(
          "hadoop.fs.s3a.endpoint",
          S3.ENDPOINT.getAuthority(),
          "hadoop.fs.s3a.connection.ssl.enabled",
          "false",
          "hadoop.fs.s3a.access.key",
          S3.KEY,
          "hadoop.fs.s3a.secret.key",
          "that of other buckets",
          "hadoop.fs.s3a.bucket.lake.secret.key",
          S3.SECRET);
    }
  }

  /** GCS's XML API is S3's with a bearer token and other conditions, which a proxy translates. */
  @Nested
  class Gcs extends S3Properties {
    private static final String TOKEN = "glacial-token";

    @AutoClose private final Proxy proxy = new Proxy(S3.ENDPOINT);

    Gcs() {
      proxy.follow(
          (request, server) -> {
            if (!request.header("authorization").equals("Bearer " + TOKEN)) {
              return Reply.s3Error(401, "AuthenticationRequired");
            }
            boolean creates = request.header("x-goog-if-generation-match").equals("0");
            Request plain = request.withHeader("authorization", null);
            return server.apply(plain.withHeader("if-none-match", creates ? "*" : null));
          });
    }

    @Override
    String root() {
      return "gs://" + S3.OPEN_BUCKET;
    }

    @Override
    Map<String, String> properties() {
      return Map.of("gcs.service.host", proxy.uri().toString(), "gcs.oauth2.token", TOKEN);
    }

    @Test
    void aWrongTokenIsNamed() {
      Catalog wrong = Catalog.of(Samples.with(catalog(), "gcs.oauth2.token", "melted-token"));
      assertThatThrownBy(() -> wrong.listNamespaces(List.of()))
          .hasMessageContaining("`gcs.oauth2.token`");
    }
  }
}
