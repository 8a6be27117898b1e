package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.Rows;
import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The REST protocol, through a proxy in front of the real server. */
@Tag("remote")
class RestTest {
  private static final org.apache.iceberg.catalog.Catalog OFFICIAL =
      Samples.official(Rest.properties());

  @AutoClose private final Proxy proxy = new Proxy(Rest.ENDPOINT);
  private final Map<String, String> properties = Rest.properties(proxy.uri(), S3.ENDPOINT);

  private TableHandle withoutRetries() {
    return Samples.create(
        properties,
        List.of(),
        "commit.retry.num-retries",
        "0",
        "commit.status-check.num-retries",
        "0");
  }

  private void onFirst(Predicate<Request> matches, Proxy.Rule rule) {
    AtomicBoolean first = new AtomicBoolean(true);
    proxy.follow(
        (request, server) ->
            (matches.test(request) && first.getAndSet(false) ? rule : Proxy.FORWARD)
                .answer(request, server));
  }

  @Test
  void theServersConfigurationLiesAroundTheUsers() {
    String config =
        """
        {"defaults": {"s3.access-key-id": "%s", "header.X-Team": "server"},
         "overrides": {"prefix": "arn%%3Aice/lake", "s3.endpoint": "%s"}}"""
            .formatted(S3.KEY, S3.ENDPOINT);
    proxy.follow(
        (request, server) ->
            request.target().equals("/v1/config?warehouse=my%20lake%26more")
                ? Reply.json(200, config)
                : server.apply(
                    request.withTarget(request.target().replace("/arn%3Aice/lake", ""))));
    properties.put("s3.endpoint", "http://127.0.0.1:" + Program.freePort());
    properties.remove("s3.access-key-id");
    properties.putAll(Map.of("warehouse", "my lake&more", "header.X-Team", "ice"));
    TableHandle table = Samples.create(properties, List.of());
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(Scans.read(table)).containsExactly(Samples.row(1));
    assertThat(proxy.seen(r -> !r.target().startsWith("/v1/arn%3Aice/lake/"))).hasSize(1);
    assertThat(proxy.seen(r -> !r.header("x-team").equals("ice"))).isEmpty();
  }

  @Test
  void aPurgeWithoutTheRightToItDropsNothing() {
    TableHandle table = Samples.create(properties, List.of());
    onFirst(
        request -> request.method().equals("DELETE"),
        (r, server) -> Reply.error(403, "not authorized for op DROP_TABLE_WITH_PURGE"));
    assertThatThrownBy(table::purge).hasMessageContaining("not authorized");
    assertThat(table.exists()).isTrue();
  }

  @Test
  void listingsFollowTheirPages() {
    Catalog catalog = Catalog.of(Samples.with(properties, "rest-page-size", "2"));
    List<String> db = List.of(Samples.newName());
    List<String> names = List.of("a", "b", "c", "d", "e");
    catalog.createNamespace(db, Map.of("comment", "cold"));
    for (String name : names) {
      catalog.createNamespace(List.of(db.get(0), name), Map.of());
      catalog.table(db, name).create(Samples.definition(List.of(), Map.of()));
    }
    assertThat(catalog.listNamespaces(db)).containsExactlyInAnyOrderElementsOf(names);
    assertThat(catalog.listTables(db)).containsExactlyInAnyOrderElementsOf(names);
    assertThat(proxy.seen(request -> request.target().contains("pageSize=2"))).hasSize(6);
    assertThat(catalog.loadNamespace(db).orElseThrow()).containsEntry("comment", "cold");
  }

  @ParameterizedTest
  @ValueSource(strings = {"..", ".", ""})
  void aNameCannotReachAnotherResource(String name) {
    assertThatThrownBy(Catalog.of(properties).table(List.of("db"), name)::drop)
        .isInstanceOf(FrazilException.InvalidArgument.class);
    assertThat(proxy.seen(request -> request.method().equals("DELETE"))).isEmpty();
  }

  /** Only a conflict lets the committer delete the manifests that it wrote. */
  @ParameterizedTest
  @CsvSource({
    "409, CommitFailed",
    "400, InvalidArgument",
    "403, Storage",
    "404, NoSuchTable",
    "500, CommitStateUnknown",
    "502, CommitStateUnknown",
    "503, CommitStateUnknown",
    "504, CommitStateUnknown",
    "0, CommitStateUnknown"
  })
  void aCommitsStatusGivesItsOutcome(int status, String exception) {
    TableHandle table = withoutRetries();
    onFirst(Request::isCommit, (r, server) -> status == 0 ? Reply.LOST : Reply.error(status, "no"));
    assertThatThrownBy(() -> Samples.append(table, List.of(Samples.row(1))))
        .matches(thrown -> thrown.getClass().getSimpleName().equals(exception));
    List<Request> commits = proxy.seen(Request::isCommit);
    assertThat(commits).hasSize(1);
    String list = commits.get(0).body().replaceAll(".*\"manifest-list\":\"([^\"]+)\".*", "$1");
    assertThat(Samples.load(OFFICIAL, table).io().newInputFile(list).exists())
        .isEqualTo(status != 409);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 409, 500, 504})
  void aCommitThatWasAppliedIsFoundWhateverTheReply(int status) {
    TableHandle table = withoutRetries();
    Reply instead = status == 0 ? Reply.LOST : Reply.error(status, "applied");
    onFirst(Request::isCommit, (r, server) -> server.andThen(real -> instead).apply(r));
    try (Job job = new Job(table, Map.of())) {
      assertThat(job.insert(Samples.row(1).toArray()).commit().snapshots()).isEqualTo(1);
    }
    assertThat(Rows.read(Samples.load(OFFICIAL, table))).containsExactly(Samples.row(1));
  }

  /** The client follows these with a GET, which the server answers well. */
  @ParameterizedTest
  @ValueSource(ints = {301, 302, 303})
  void aRedirectedChangeIsNotTakenForDone(int status) {
    TableHandle table = withoutRetries();
    proxy.follow(
        (request, server) ->
            request.method().equals("POST")
                ? new Reply(status, Map.of("location", Rest.ENDPOINT + request.target()), "")
                : server.apply(request));
    assertThatThrownBy(() -> Samples.append(table, List.of(Samples.row(1))))
        .hasMessageContaining("redirected");
    assertThatThrownBy(() -> Samples.create(properties, List.of()))
        .hasMessageContaining("redirected");
  }

  @Test
  void aCommitToAnotherBranchInBetweenIsAConflict() {
    TableHandle table = Samples.create(properties, List.of());
    Samples.append(table, List.of(Samples.row(0)));
    onFirst(
        Request::isCommit,
        (request, server) -> {
          Samples.load(OFFICIAL, table).newAppend().toBranch("other").commit();
          return server.apply(request);
        });
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(proxy.seen(Request::isCommit)).hasSize(3);
    Rows.assertSame(
        Rows.read(Samples.load(OFFICIAL, table)), List.of(Samples.row(0), Samples.row(1)));
  }

  /** The catalog holds a commit while its job restarts, and lets it land at the worst moments. */
  @ParameterizedTest
  @ValueSource(strings = {"before the load", "before the swap", "after the swap"})
  void aLateCommitIsNotDoubled(String moment) {
    TableHandle table = withoutRetries();
    try (Job job = new Job(table, Map.of());
        Committer restarted = new Committer(job.plan, Map.of())) {
      List<Bytes> prepared = job.insert(Samples.row(1).toArray()).prepare();
      onFirst(Request::isCommit, (request, server) -> Reply.error(504, "held"));
      assertThatThrownBy(() -> job.committer.commitPrepared(prepared))
          .isInstanceOf(FrazilException.CommitStateUnknown.class);
      Request held = proxy.seen(Request::isCommit).get(0);
      AtomicInteger landed = new AtomicInteger();
      onFirst(
          moment.endsWith("load") ? Request::isLoad : Request::isCommit,
          (request, server) -> {
            Reply early = moment.startsWith("after") ? server.apply(request) : null;
            landed.set(server.apply(held).status());
            return early == null ? server.apply(request) : early;
          });
      restarted.commitPrepared(prepared);
      assertThat(landed).hasValue(moment.startsWith("after") ? 409 : 200);
    }
    Table theirs = Samples.load(OFFICIAL, table);
    assertThat(theirs.snapshots()).hasSize(1);
    assertThat(Rows.read(theirs)).containsExactly(Samples.row(1));
  }

  /** Key N is vended during second N, and the store refuses it from second N + 4 on. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void vendedCredentialsAreRenewedByWritersReadersAndTheCommitter(boolean scoped) {
    long start = System.currentTimeMillis();
    AtomicInteger refused = new AtomicInteger();
    try (Proxy store = new Proxy(S3.ENDPOINT)) {
      store.follow(
          (request, server) -> {
            String key = request.header("authorization").replaceAll(".*" + S3.KEY + "|/.*", "");
            if (System.currentTimeMillis() < start + 1000 * (Long.parseLong(key) + 4)) {
              return server.apply(request);
            }
            refused.incrementAndGet();
            return Reply.s3Error(400, "ExpiredToken");
          });
      proxy.follow(
          (request, server) -> {
            Reply reply = server.apply(request);
            long second = (System.currentTimeMillis() - start) / 1000;
            String config =
                """
                {"s3.access-key-id": "%s%d", "s3.secret-access-key": "%s%2$d",
                 "s3.session-token-expires-at-ms": "%d"}"""
                    .formatted(S3.KEY, second, S3.SECRET, start + 1000 * (second + 4));
            String list = "[{\"prefix\": \"s3://lake/\", \"config\": " + config + "}]";
            return !request.isLoad()
                ? reply
                : reply.withMember(
                    scoped ? "storage-credentials" : "config", scoped ? list : config);
          });
      properties.keySet().removeAll(List.of("s3.access-key-id", "s3.secret-access-key"));
      properties.putAll(S3.address(store.uri()));
      TableHandle table = Samples.create(properties, List.of());
      List<List<Object>> rows = new ArrayList<>();
      try (Job job = new Job(table, Map.of())) {
        // Nothing but the renewal loads the table while the writer, and then the reader, work.
        List<Bytes> pending = new ArrayList<>();
        while (rows.isEmpty() || System.currentTimeMillis() < start + 5_000) {
          rows.add(Samples.row(rows.size()));
          pending.addAll(job.insert(rows.get(rows.size() - 1).toArray()).flush());
        }
        job.committer.commitOnce(pending);
        ScanPlan plan = new ScanPlan(table, new ScanPlan.Request(WritePlan.Engine.FLINK, Map.of()));
        Bytes split = plan.batch(Filter.UNKNOWN, 1).splits().get(0).bytes();
        while (System.currentTimeMillis() < start + 12_000) {
          try (Reader reader = new Reader(plan, split, 0, 0, false)) {
            assertThat(reader.next()).isEqualTo(1);
          }
        }
        rows.add(Samples.row(-1));
        job.insert(Samples.row(-1).toArray()).commit();
      }
      assertThat(refused).hasValue(0);
      Rows.assertSame(Rows.read(Samples.load(OFFICIAL, table)), rows);
    }
  }

  @ParameterizedTest
  @Timeout(20)
  @CsvSource({"closed", "no catalog", "no URL"})
  void aWrongAddressIsNamed(String fault) {
    properties.put(
        "uri",
        switch (fault) {
          case "closed" -> "http://127.0.0.1:" + Program.freePort();
          case "no catalog" -> Rest.ENDPOINT + "/elsewhere";
          default -> "thrift://127.0.0.1:9083";
        });
    assertThatThrownBy(() -> Catalog.of(properties).listNamespaces(List.of()))
        .hasMessageContaining("`uri`");
  }
}
