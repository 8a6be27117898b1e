package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.servers.Command;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Maintenance through a REST catalog that is busy or faulty. */
@Tag("remote")
class RemoteMaintenanceTest {
  private final Proxy proxy = new Proxy(Rest.ENDPOINT);
  private final TableHandle direct =
      Samples.create(
          Rest.properties(),
          Samples.KEY,
          "format-version",
          "3",
          "commit.retry.min-wait-ms",
          "5",
          "frazil.upsert-mode",
          "equality");
  private final TableHandle proxied =
      Catalog.of(Rest.properties(proxy.uri(), S3.ENDPOINT)).table(direct.toString());
  private final Table table = Samples.load(Samples.official(Rest.properties()), direct);
  private final Upserts upserts = new Upserts(table, direct, 1).commit(5);

  @AfterEach
  void close() {
    proxy.close();
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.MATCH_ANY, names = "(REWRITE|CONVERT|EXPIRE)_(?!TABLE_PATH).*")
  void losingToAWriterAgainAndAgainUsesUpNoRetries(Procedure procedure) {
    AtomicInteger swaps = new AtomicInteger();
    proxy.follow(
        (request, server) -> {
          if (request.isCommit() && swaps.incrementAndGet() <= 7) {
            upserts.commit(1).deleteSome();
          }
          return server.apply(request);
        });
    Call call =
        switch (procedure) {
          case EXPIRE_SNAPSHOTS -> Call.expire(proxied);
          case REWRITE_MANIFESTS -> new Call(proxied, procedure);
          default -> new Call(proxied, procedure).option("rewrite-all", true);
        };
    assertThat(call.run().values()).anyMatch(count -> count > 0);
    assertThat(swaps).hasValue(8);
    upserts.check();
    assertThat(orphans()).allMatch(file -> file.endsWith(".metadata.json"));
  }

  private List<String> orphans() {
    Call call =
        new Call(direct, Procedure.REMOVE_ORPHAN_FILES)
            .with("older_than", Long.MAX_VALUE)
            .with("dry_run", true);
    return call.rows().stream().map(row -> (String) row.get(0)).toList();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aCommitThatAGatewayRepeatsKeepsItsFiles(boolean expiresAtOnce) {
    AtomicBoolean first = new AtomicBoolean(true);
    proxy.follow(
        (request, server) -> {
          if (request.isCommit() && first.getAndSet(false)) {
            assertThat(server.apply(request).status()).isEqualTo(200);
            if (expiresAtOnce) {
              upserts.commit(2);
              Call.expire(direct).run();
            }
          }
          return server.apply(request);
        });
    Call call = new Call(proxied, Procedure.REWRITE_DATA_FILES);
    if (expiresAtOnce) {
      assertThatThrownBy(call::run).isInstanceOf(FrazilException.CommitStateUnknown.class);
    } else {
      assertThat(call.run()).containsEntry("rewritten_data_files", 5);
    }
    upserts.check();
  }

  @Test
  void aWriterWhoseHeadExpiresUnderItLoadsTheTableAgain() {
    try (Job job = new Job(proxied, Map.of())) {
      List<Bytes> prepared = job.insert(Samples.row(-1).toArray()).prepare();
      AtomicBoolean first = new AtomicBoolean(true);
      proxy.follow(
          (request, server) -> {
            Reply stale = server.apply(request);
            if (request.isLoad() && first.getAndSet(false)) {
              new Call(direct, Procedure.REWRITE_DATA_FILES).run();
              Call.expire(direct).run();
            }
            return stale;
          });
      job.committer.commitPrepared(prepared);
    }
    assertThat(Rows.read(table)).hasSize(upserts.expected().size() + 1).contains(Samples.row(-1));
  }

  @Test
  void aCatalogThatAlwaysRefusesEndsTheAttempts() {
    proxy.follow(
        (request, server) -> request.isCommit() ? Reply.error(409, "no") : server.apply(request));
    assertThatThrownBy(new Call(proxied, Procedure.REWRITE_DATA_FILES)::run)
        .isInstanceOf(FrazilException.CommitFailed.class)
        .hasMessageContaining("`commit.retry.*`");
    assertThat(orphans()).isEmpty();
  }

  @Test
  void s3AndS3aAreOneStore() {
    Call call =
        new Call(direct, Procedure.REMOVE_ORPHAN_FILES)
            .with("older_than", Long.MAX_VALUE)
            .with("allow_recent", true);
    assertThat(call.with("location", table.location().replace("s3://", "s3a://")).rows()).isEmpty();
    upserts.check();
  }

  @Test
  void theCommandReachesRestAndJdbcCatalogs() {
    Map<String, String> rest = Rest.properties();
    rest.remove("catalog-impl");
    for (Map<String, String> catalog : List.of(rest, Rest.BACKEND)) {
      upserts.commit(5);
      assertThat(
              Command.run(
                      catalog,
                      "maintain",
                      direct.toString().replace(".t", ""),
                      "--older-than",
                      "0s")
                  .lines())
          .anyMatch(line -> line.contains("compact: rewritten"));
      assertThat(Command.run(catalog, "scan", direct.toString(), "--json").lines())
          .hasSameSizeAs(upserts.expected());
      upserts.check();
    }
  }

  @Test
  void theMetadataFileStaysIfTheCatalogDoesNotNameIt() {
    proxy.follow(
        (request, server) -> {
          Reply reply = server.apply(request);
          return Reply.json(
              reply.status(), reply.body().replace("\"metadata-location\"", "\"hidden\""));
        });
    Call call = new Call(proxied, Procedure.REMOVE_ORPHAN_FILES).with("older_than", Long.MAX_VALUE);
    assertThat(call.with("dry_run", true).rows()).isEmpty();
  }
}
