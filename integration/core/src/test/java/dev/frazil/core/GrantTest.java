package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.servers.Command;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a REST catalog gives with a single table: credentials, a token, and a way of planning. */
@Tag("remote")
class GrantTest {
  @AutoClose private final Proxy proxy = new Proxy(Rest.ENDPOINT);
  @AutoClose private final Proxy store = new Proxy(S3.ENDPOINT);
  private final Map<String, String> properties = Rest.properties(proxy.uri(), store.uri());
  private final Catalog catalog = Catalog.of(properties);
  private final List<String> db = List.of(Samples.newName());

  private static String keys(int number, long expiry) {
    return "\"s3.access-key-id\": \"%s%d\", \"s3.secret-access-key\": \"%s%2$d\", \"s3.session-token-expires-at-ms\": \"%d\""
        .formatted(S3.KEY, number, S3.SECRET, expiry);
  }

  private static long inAnHour() {
    return System.currentTimeMillis() + 3_600_000;
  }

  private static Reply withConfig(Reply reply, String members) {
    return reply.body().contains("\"table-uuid\"")
        ? reply.withMember("config", "{" + members + "}")
        : reply;
  }

  private List<String> keysOfUploads() {
    return store.seen(request -> request.method().equals("PUT")).stream()
        .map(request -> request.header("authorization").replaceAll(".*" + S3.KEY + "|/.*", ""))
        .toList();
  }

  @Test
  void aTaskDoesNotTakeTheCredentialsOfAnEarlierTableOfTheName() {
    AtomicInteger key = new AtomicInteger(1);
    proxy.follow(
        (request, server) -> withConfig(server.apply(request), keys(key.get(), inAnHour())));
    catalog.createNamespace(db, Map.of());
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(List.of(), Map.of()));
    try (Job old = new Job(table, Map.of())) {
      table.drop();
      key.set(2);
      table.create(Samples.definition(List.of(), Map.of()));
      try (Job current = new Job(table, Map.of());
          Job late = new Job(old.plan)) {
        current.insert(Samples.row(1).toArray()).flush();
        late.insert(Samples.row(1).toArray()).flush();
      }
    }
    assertThat(keysOfUploads()).containsExactly("2", "1");
  }

  @Test
  void aStagedTablesCredentialsAreRenewedAtTheEndpointWithItsToken() {
    String expired =
        keys(1, 1)
            + ", \"client.refresh-credentials-endpoint\": \"v1/fresh\", \"token\": \"of-the-table\"";
    proxy.follow(
        (request, server) -> {
          boolean hasToken = request.header("authorization").equals("Bearer of-the-table");
          if ((request.isCommit() || request.target().equals("/v1/fresh")) && !hasToken) {
            return Reply.error(403, "not for this table");
          }
          return request.target().equals("/v1/fresh")
              ? Reply.json(
                  200,
                  "{\"storage-credentials\": [{\"prefix\": \"s3\", \"config\": {%s}}]}"
                      .formatted(keys(2, inAnHour())))
              : withConfig(server.apply(request.withHeader("authorization", null)), expired);
        });
    catalog.createNamespace(db, Map.of());
    TableHandle table = catalog.table(db, "t");
    Samples.append(
        table.stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE),
        List.of(Samples.row(1)));
    assertThat(keysOfUploads()).containsOnly("2");
    assertThat(Scans.read(table)).containsExactly(Samples.row(1));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aTableThatMustBePlannedOnTheServerIsWrittenAndNotRead(boolean isForOneTable) {
    String mode = "\"scan-planning-mode\": \"server\"";
    proxy.follow(
        (request, server) ->
            isForOneTable
                ? withConfig(server.apply(request), mode)
                : request.target().equals("/v1/config")
                    ? Reply.json(200, "{\"overrides\": {" + mode + "}}")
                    : server.apply(request));
    TableHandle table = Samples.create(properties, List.of());
    Samples.append(table, List.of(Samples.row(1)));
    assertThatThrownBy(() -> Scans.read(table))
        .isInstanceOf(FrazilException.Unsupported.class)
        .hasMessageContaining("`scan-planning-mode`");
    assertThat(Command.run(properties, "scan", table.toString()).err())
        .contains("`scan-planning-mode`");
  }

  @Test
  void aSignersRefusalIsQuoted() {
    properties.keySet().removeAll(List.of("s3.access-key-id", "s3.secret-access-key"));
    properties.put("s3.remote-signing-enabled", "true");
    properties.put(
        "client.credentials-provider",
        "software.amazon.awssdk.auth.credentials.AnonymousCredentialsProvider");
    proxy.follow(
        (request, server) ->
            request.target().endsWith("/sign")
                ? Reply.error(403, "frozen out")
                : server.apply(request));
    TableHandle table = Samples.create(properties, List.of());
    assertThatThrownBy(() -> Samples.append(table, List.of(Samples.row(1))))
        .hasMessageContaining("frozen out")
        .hasMessageContaining("the catalog's signer");
    assertThat(store.seen(request -> true)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"rest", "jdbc", "hadoop"})
  void everyPropertyOfEveryCatalogMayBeAVariable(String type, @TempDir Path folder) {
    Map<String, String> plain =
        switch (type) {
          case "rest" -> Rest.properties();
          case "jdbc" -> Rest.BACKEND;
          default -> Samples.with(S3.properties(S3.ENDPOINT), "warehouse", S3.newFolder("s3"));
        };
    Map<String, String> variables = new HashMap<>();
    Map<String, String> named = new HashMap<>();
    plain.forEach(
        (key, value) -> {
          named.put(key, "env:V" + variables.size());
          variables.put("V" + variables.size(), value);
        });
    String table = db.get(0) + ".t";
    String file = new Loads(folder).file("f.csv", "id\n7\n");
    try (Command load = new Command(variables, named, "load", table, file)) {
      load.finish().lines();
    }
    assertThat(Command.run(plain, "scan", table, "--format", "csv").lines())
        .containsExactly("id", "7");
    assertThat(
            Command.run(Samples.with(plain, "jdbc.password", "env:FRAZIL_UNSET"), "scan", table)
                .err())
        .contains("`jdbc.password`", "FRAZIL_UNSET");
  }
}
