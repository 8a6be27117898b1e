package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import dev.frazil.servers.profile.Gap;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntConsumer;
import org.apache.iceberg.catalog.ViewCatalog;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The catalogs that need no server beyond REST and S3. */
@Tag("remote")
public class CatalogsTest {
  /** A user's own catalog, which only Java can run. */
  public static final class Custom extends RESTCatalog {
    public Custom() {}
  }

  public CatalogsTest() {}

  @Nested
  class Path extends CatalogSuite {
    private final String warehouse = Program.folder().toString();

    @Override
    Map<String, String> properties() {
      return Map.of("type", "hadoop", "warehouse", warehouse);
    }

    @Override
    Set<Gap> gaps() {
      return Set.of(Gap.RENAME, Gap.NAMESPACE_PROPERTIES);
    }

    /** Iceberg Java's rename can replace a version that Frazil has just made. */
    @Override
    IntConsumer rival(TableHandle table) {
      return id -> Samples.append(table, List.of(Samples.row(id)));
    }
  }

  @Nested
  class RestCatalog extends CatalogSuite {
    @Override
    Map<String, String> properties() {
      return Rest.properties();
    }

    @Test
    void aKilledCommitLeavesBothTablesAtOneCheckpoint() throws IOException {
      new Together(properties(), official, db).killAtEveryStep();
    }

    /** Iceberg's own server does this if a rival commits between its check and its swap. */
    @Test
    void aTableThatAnAcceptedTransactionLacksIsCommittedAgain() {
      try (Proxy proxy = new Proxy(Rest.ENDPOINT)) {
        Together tables = new Together(Rest.properties(proxy.uri(), S3.ENDPOINT), official, db);
        try (DynamicJob job = tables.job()) {
          List<Bytes> prepared = tables.prepare(job);
          AtomicBoolean isFirst = new AtomicBoolean(true);
          proxy.follow(
              (request, server) ->
                  request.isCommit() && isFirst.getAndSet(false)
                      ? Reply.json(204, "")
                      : server.apply(request));
          job.committer.commitPrepared(prepared);
        }
        tables.assertComplete();
      }
    }

    @Test
    void aRivalOnOneTableHoldsTheOtherBackToo() {
      try (Proxy proxy = new Proxy(Rest.ENDPOINT)) {
        Together tables = new Together(Rest.properties(proxy.uri(), S3.ENDPOINT), official, db);
        List<List<Integer>> afterEachSwap = new CopyOnWriteArrayList<>();
        try (DynamicJob job = tables.job()) {
          List<Bytes> prepared = tables.prepare(job);
          proxy.follow(
              (request, server) -> {
                if (request.isCommit() && afterEachSwap.isEmpty()) {
                  tables.table("b").newAppend().commit();
                }
                Reply reply = server.apply(request);
                if (request.isCommit()) {
                  afterEachSwap.add(tables.counts());
                }
                return reply;
              });
          job.committer.commitPrepared(prepared);
        }
        assertThat(afterEachSwap).containsExactly(List.of(0, 0), List.of(1, 1));
      }
    }
  }

  /** Iceberg Java works on the same file in the REST server's process. */
  @Nested
  class Sqlite extends CatalogSuite {
    @Override
    Map<String, String> properties() {
      return Rest.BACKEND;
    }

    @Override
    Map<String, String> officialProperties() {
      return Rest.properties();
    }

    @Test
    void aViewIsNoTableButKeepsItsNameAndItsNamespace() {
      ((ViewCatalog) official)
          .buildView(Samples.identifier(db, "v"))
          .withSchema(
              new org.apache.iceberg.Schema(
                  Types.NestedField.required(1, "one", Types.IntegerType.get())))
          .withDefaultNamespace(Samples.identifier(db, "v").namespace())
          .withQuery("spark", "SELECT 1")
          .create();
      assertThat(catalog.listTables(db)).isEmpty();
      assertThatThrownBy(catalog.table(db, "v")::drop)
          .isInstanceOf(FrazilException.NoSuchTable.class);
      assertThatThrownBy(
              () -> catalog.table(db, "v").create(Samples.definition(List.of(), Map.of())))
          .isInstanceOf(FrazilException.AlreadyExists.class);
      assertThatThrownBy(() -> catalog.dropNamespace(db))
          .isInstanceOf(FrazilException.NamespaceNotEmpty.class);
    }
  }

  /** Frazil makes the database, in the older layout. */
  @Nested
  class SqliteV0 extends CatalogSuite {
    private static final Map<String, String> OURS =
        Samples.with(
            Rest.BACKEND,
            "uri",
            "jdbc:sqlite:" + Program.folder().resolve("v0") + "?busy_timeout=20000",
            "jdbc.schema-version",
            "V0");
    private static final Map<String, String> THEIRS = serve();

    private static Map<String, String> serve() {
      Catalog.of(OURS).listNamespaces(List.of());
      return Samples.with(Rest.properties(), "uri", Rest.start(OURS).toString());
    }

    @Override
    Map<String, String> properties() {
      return OURS;
    }

    @Override
    Map<String, String> officialProperties() {
      return THEIRS;
    }
  }

  @Nested
  class CatalogImpl extends CatalogSuite {
    @Override
    Map<String, String> properties() {
      return Samples.with(Rest.properties(), "catalog-impl", Custom.class.getName());
    }
  }

  @Test
  void aMissingClassNamesItsJar() {
    Map.of(
            Map.of("type", "hive"), "iceberg-flink-runtime or iceberg-spark-runtime",
            Map.of("catalog-impl", "com.example.Lake"), "com.example.Lake; add the jar")
        .forEach(
            (properties, advice) ->
                assertThatThrownBy(() -> Catalog.of(properties).listNamespaces(List.of()))
                    .isInstanceOf(FrazilException.Unsupported.class)
                    .hasMessageContaining(advice));
  }
}
