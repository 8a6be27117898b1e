package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What S3 gets to see, and what happens when it misbehaves. */
@Tag("remote")
class S3Test {
  @AutoClose private final Proxy store = new Proxy(S3.ENDPOINT);
  private final Map<String, String> properties = Rest.properties(Rest.ENDPOINT, store.uri());
  private final List<String> systemProperties = new ArrayList<>();

  private void setSystemProperty(String key, Object value) {
    systemProperties.add(key);
    System.setProperty(key, value.toString());
  }

  @AfterEach
  void clearSystemProperties() {
    systemProperties.forEach(System::clearProperty);
  }

  private static boolean isPart(Request request) {
    return request.target().contains("partNumber=");
  }

  private List<Request> aborts() {
    return store.seen(r -> r.method().equals("DELETE") && r.target().contains("uploadId="));
  }

  private TableHandle withSmallRowGroups() {
    return Samples.create(properties, List.of(), "write.parquet.row-group-size-bytes", "2000000");
  }

  @Test
  void partsGoOutBeforeTheCheckpointAndAClosedWriterAbortsThem() {
    try (Job job = new Job(withSmallRowGroups(), Map.of())) {
      Samples.noise(30).forEach(row -> job.insert(row.toArray()));
      assertThat(store.seen(S3Test::isPart)).isNotEmpty();
      assertThat(aborts()).isEmpty();
    }
    assertThat(aborts()).hasSize(1);
  }

  @Test
  void everyUploadHasAChecksumThatTheStoreChecks() {
    TableHandle table = withSmallRowGroups();
    Samples.append(table, Samples.noise(9));
    assertThat(store.seen(request -> request.method().equals("PUT")))
        .anyMatch(S3Test::isPart)
        .allMatch(request -> request.header("authorization").contains("content-md5"));
    store.follow(
        (request, server) ->
            server.apply(request.method().equals("PUT") ? request.withBody("damaged") : request));
    assertThatThrownBy(() -> Samples.append(table, List.of(Samples.row(1))))
        .hasMessageContaining("Digest");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void deleteTagsAreAddedToAFilesOwn(boolean deletes) {
    properties.putAll(
        Map.of(
            "s3.write.tags.team",
            "ice",
            "s3.delete.tags.melt",
            "soon",
            "s3.delete-enabled",
            "" + deletes));
    TableHandle table = Samples.create(properties, List.of());
    Samples.append(table, List.of(Samples.row(1)));
    Table theirs = Samples.load(Samples.official(Rest.properties()), table);
    String file = Tables.dataFiles(theirs).get(0).location();
    Call.compact(table).run();
    Call.expire(table).run();
    assertThat(
            store.seen(
                r ->
                    r.method().equals("PUT")
                        && r.target().equals(file.substring("s3:/".length()) + "?tagging")))
        .singleElement()
        .satisfies(
            r -> assertThat(r.body()).contains("<Key>melt</Key><Value>soon", "<Key>team</Key>"));
    assertThat(theirs.io().newInputFile(file).exists()).isEqualTo(!deletes);
  }

  @Test
  void aListingThatIsCutOffIsRepeated() {
    AtomicInteger listings = new AtomicInteger();
    store.follow(
        (request, server) -> {
          Reply reply = server.apply(request);
          return request.target().contains("list-type") && listings.incrementAndGet() % 2 == 1
              ? reply.cutOff()
              : reply;
        });
    Map<String, String> path =
        Samples.with(S3.properties(store.uri()), "type", "hadoop", "warehouse", S3.newFolder("s3"));
    TableHandle table = Samples.create(path, List.of());
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(Scans.read(table)).containsExactly(Samples.row(1));
    assertThat(listings).hasValueGreaterThan(1);
  }

  /** SeaweedFS takes {@code //} for one slash, so the proxy gives such an object another name. */
  @Test
  void anEmptyLevelIsPartOfAnObjectsName() {
    try (Proxy literal = new Proxy(S3.ENDPOINT)) {
      literal.follow(
          (request, server) -> {
            String target =
                request.target().replaceAll("/(/|%2F)", "/EMPTY/").replace("%2F%2F", "%2FEMPTY%2F");
            Reply reply =
                server.apply(request.withTarget(target).withHeader("authorization", null));
            return target.contains("list-type")
                ? new Reply(200, Map.of(), reply.body().replace("/EMPTY/", "//"))
                : reply;
          });
      Map<String, String> catalog = Rest.properties(Rest.ENDPOINT, literal.uri());
      String data = "s3://" + S3.OPEN_BUCKET + "/" + Samples.newName() + "//data";
      String metadata = "s3://" + S3.OPEN_BUCKET + "/" + Samples.newName();
      TableHandle table =
          Samples.create(
              catalog, List.of(), "write.data.path", data, "write.metadata.path", metadata);
      Table theirs = Samples.load(Samples.official(catalog), table);
      Samples.append(table, List.of(Samples.row(1)));
      try (Job lost = new Job(table, Map.of())) {
        lost.insert(Samples.row(2).toArray()).flush();
      }
      Call orphans = new Call(table, Procedure.REMOVE_ORPHAN_FILES).with("allow_recent", true);
      assertThat(orphans.with("older_than", Long.MAX_VALUE).with("location", data).rows())
          .singleElement()
          .asString()
          .contains(data);
      assertThat(Scans.read(table)).containsExactly(Samples.row(1)).isEqualTo(Rows.read(theirs));
    }
  }

  @Test
  void underHadoopsFileSystemAnEmptyLevelIsNone() {
    String warehouse = S3.newFolder("s3a");
    Map<String, String> path =
        Samples.with(S3.properties(store.uri()), "type", "hadoop", "warehouse", warehouse + "//w");
    TableHandle table = Samples.create(path, List.of());
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(Scans.read(table)).containsExactly(Samples.row(1));
    assertThat(store.seen(request -> request.target().contains("//"))).isEmpty();
  }

  @Test
  void uploadsToASlowStoreStayWithinTheBudget() {
    TableHandle table = Samples.create(properties, List.of());
    store.follow(
        (request, server) -> {
          Proxy.delay(Duration.ofMillis(isPart(request) ? 300 : 0));
          return server.apply(request);
        });
    try (Job job = new Job(table, Map.of("memory-budget", "64mb"))) {
      Samples.noise(80).forEach(row -> job.insert(row.toArray()));
      assertThat(job.writer.flush().dataFileSizes()).hasSize(1);
      assertThat(job.writer.peakMemory()).isBetween(5L << 20, 64L << 20);
    }
  }

  @Test
  void aRefusedPartAbortsTheUploadAndCommitsNothing() {
    TableHandle table = withSmallRowGroups();
    store.follow(
        (request, server) ->
            request.target().contains("partNumber=2")
                ? Reply.s3Error(403, "AccessDenied")
                : server.apply(request));
    assertThatThrownBy(() -> Samples.append(table, Samples.noise(12)))
        .isInstanceOf(FrazilException.Storage.class)
        .hasMessageContaining("AccessDenied");
    assertThat(aborts()).hasSize(1);
    assertThat(Scans.read(table)).isEmpty();
  }

  @Test
  void throttlingAndALostCompletionAreOutlasted() {
    TableHandle table = withSmallRowGroups();
    AtomicInteger requests = new AtomicInteger();
    AtomicInteger completions = new AtomicInteger();
    store.follow(
        (request, server) -> {
          if (request.method().equals("POST") && request.target().contains("uploadId=")) {
            return completions.getAndIncrement() == 0
                ? server.andThen(reply -> Reply.LOST).apply(request)
                : Reply.s3Error(404, "NoSuchUpload");
          }
          boolean throttles = requests.incrementAndGet() % 3 == 0;
          return throttles ? Reply.s3Error(503, "SlowDown") : server.apply(request);
        });
    List<List<Object>> rows = Samples.noise(7);
    Samples.append(table, rows);
    assertThat(completions).hasValue(2);
    assertThat(Scans.read(table).equals(rows)).isTrue();
  }

  /** No file is served until a second has been asked for. */
  @Test
  void smallFilesAreFetchedAheadWithOneRequestEach() {
    TableHandle table = Samples.create(properties, List.of());
    List<List<Object>> rows =
        Samples.race(12, id -> Samples.append(table, List.of(Samples.row(id))));
    AtomicInteger files = new AtomicInteger();
    CompletableFuture<Boolean> overlapped = new CompletableFuture<>();
    store.follow(
        (request, server) -> {
          if (request.target().endsWith(".parquet")) {
            if (files.incrementAndGet() == 2) {
              overlapped.complete(true);
            }
            overlapped.completeOnTimeout(false, 20, TimeUnit.SECONDS).join();
          }
          return server.apply(request);
        });
    Rows.assertSame(Scans.read(table), rows);
    assertThat(overlapped).isCompletedWithValue(true);
    assertThat(files).hasValue(12);
  }

  @ParameterizedTest
  @CsvSource({
    "s3, x-amz-server-side-encryption, AES256",
    "kms, x-amz-server-side-encryption, aws:kms",
    "dsse-kms, x-amz-server-side-encryption, aws:kms:dsse",
    "custom, x-amz-server-side-encryption-customer-algorithm, AES256"
  })
  void everyFileAsksForEncryptionAndTags(String type, String header, String value) {
    String key = Base64.getEncoder().encodeToString(new byte[32]);
    properties.putAll(Map.of("s3.sse.type", type, "s3.sse.key", key, "s3.write.tags.team", "ice"));
    TableHandle table = Samples.create(properties, List.of());
    // The server has no key service, so the proxy takes the files.
    store.follow(
        (request, server) ->
            request.method().equals("PUT")
                ? new Reply(200, Map.of("etag", "\"1\""), "")
                : server.apply(request));
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(store.seen(request -> request.method().equals("PUT")))
        .hasSize(3)
        .allSatisfy(
            put -> {
              assertThat(put.headers()).containsEntry(header, value);
              assertThat(put.headers()).containsEntry("x-amz-tagging", "team=ice");
              assertThat(put.headers().containsValue(key)).isEqualTo(!type.equals("s3"));
            });
  }

  @ParameterizedTest
  @Timeout(20)
  @CsvSource({
    "s3.secret-access-key, thawed-secret, `s3.secret-access-key`",
    "s3.access-key-id, nobody, `s3.access-key-id`",
    "s3.endpoint, closed, `s3.endpoint`",
    "s3.endpoint, 127.0.0.1:9000, `s3.endpoint`",
    "s3.acl, public-read, `s3.acl`",
    "s3.endpiont, http://127.0.0.1, did you mean `s3.endpoint`",
  })
  void aWrongSettingIsNamedWhenTheWriteIsPlanned(String key, String value, String named) {
    String name = Samples.create(properties, List.of()).toString();
    properties.put(key, value.equals("closed") ? "http://127.0.0.1:" + Program.freePort() : value);
    assertThatThrownBy(() -> new Job(Catalog.of(properties).table(name), Map.of()).close())
        .hasMessageContaining(named)
        .hasMessageNotContaining("thawed-secret")
        .hasMessageNotContaining(S3.SECRET);
  }

  @Test
  @Timeout(20)
  void aWrongBucketIsNamed() {
    Map<String, String> path =
        Samples.with(S3.properties(S3.ENDPOINT), "type", "hadoop", "warehouse", "s3://pond/lake");
    TableDefinition definition = Samples.definition(List.of(), Map.of());
    assertThatThrownBy(() -> Catalog.of(path).table("db.t").create(definition))
        .hasMessageContainingAll("s3://pond", "`warehouse`");
    TableHandle table = Samples.create(properties, List.of(), "write.data.path", "s3://pond/data");
    assertThatThrownBy(() -> new Job(table, Map.of()).close())
        .hasMessageContainingAll("s3://pond", "bucket");
  }

  private TableHandle withoutKeys() {
    properties.keySet().removeAll(List.of("s3.access-key-id", "s3.secret-access-key"));
    return Samples.create(properties, List.of());
  }

  private List<String> keysUsed() {
    return store.seen(request -> true).stream()
        .map(request -> request.header("authorization").replaceAll(".*Credential=|/.*", ""))
        .distinct()
        .toList();
  }

  @Test
  void theChainTakesAProfile(@TempDir Path folder) throws IOException {
    String profile = "[ice]\naws_access_key_id = %s7\naws_secret_access_key = %s7\n";
    Path file = Files.writeString(folder.resolve("keys"), profile.formatted(S3.KEY, S3.SECRET));
    setSystemProperty("aws.sharedCredentialsFile", file);
    setSystemProperty("aws.profile", "ice");
    Samples.append(withoutKeys(), List.of(Samples.row(1)));
    assertThat(keysUsed()).containsExactly(S3.KEY + 7);
  }

  @Test
  void aChosenProviderIsTheOnlyOneAndAnUnknownOneIsRefused(@TempDir Path folder)
      throws IOException {
    setSystemProperty("aws.accessKeyId", S3.KEY + 1);
    setSystemProperty("aws.secretAccessKey", S3.SECRET + 1);
    String key = "client.credentials-provider";
    properties.put(key, "software.amazon.awssdk.auth.credentials.ProfileCredentialsProvider");
    theChainTakesAProfile(folder);
    properties.put(key, "com.example.ProfileCredentialsProvider");
    assertThatThrownBy(() -> Samples.append(withoutKeys(), List.of()))
        .hasMessageContaining("`" + key + "`");
  }

  @Test
  void aFailedWebIdentityDoesNotFallBackOnTheMachines(@TempDir Path folder) throws IOException {
    try (Proxy aws = new Proxy(S3.ENDPOINT)) {
      aws.follow((request, server) -> Reply.s3Error(400, "Throttling"));
      setSystemProperty("aws.webIdentityTokenFile", Files.writeString(folder.resolve("t"), "jwt"));
      setSystemProperty("aws.roleArn", "arn:aws:iam::123456789012:role/pod");
      setSystemProperty("aws.endpointUrlSts", aws.uri());
      setSystemProperty("aws.ec2MetadataServiceEndpoint", aws.uri());
      setSystemProperty("aws.disableEc2Metadata", false);
      assertThatThrownBy(() -> Samples.append(withoutKeys(), List.of(Samples.row(1))))
          .hasMessageContaining("cannot get AWS credentials");
      assertThat(aws.seen(request -> true))
          .isNotEmpty()
          .noneMatch(request -> request.target().startsWith("/latest"));
    }
  }

  /** The official REST catalog would use S3FileIO here, and never look at these. */
  @Test
  void s3aSettingsDoNotReachARestCatalog() {
    properties.remove("io-impl");
    properties.put("hadoop.fs.s3a.acl.default", "PublicRead");
    Samples.append(Samples.create(properties, List.of()), List.of(Samples.row(1)));
    assertThat(keysUsed()).containsExactly(S3.KEY);
  }

  /** The server knows no session tokens, so these tests take the files at the proxy. */
  @Test
  void theChainRenewsAContainersCredentialsAndAssumesARole() {
    AtomicInteger issued = new AtomicInteger();
    try (Proxy aws = new Proxy(S3.ENDPOINT)) {
      aws.follow(
          (request, server) -> {
            Instant soon = Instant.now().plusSeconds(2);
            if (request.target().equals("/container")) {
              return Reply.json(
                  200,
                  """
                  {"AccessKeyId": "container", "SecretAccessKey": "of-the-container",
                   "Token": "container-token", "Expiration": "%s"}"""
                      .formatted(soon.plusSeconds(3600)));
            }
            return new Reply(
                request.header("authorization").contains("Credential=container/") ? 200 : 403,
                Map.of(),
                """
                <AssumeRoleResponse><AssumeRoleResult><Credentials>
                <AccessKeyId>ASIAROLEROLEROLE%d</AccessKeyId><SecretAccessKey>of-the-role</SecretAccessKey>
                <SessionToken>role-token</SessionToken><Expiration>%s</Expiration>
                </Credentials></AssumeRoleResult></AssumeRoleResponse>"""
                    .formatted(issued.incrementAndGet(), soon));
          });
      setSystemProperty("aws.containerCredentialsFullUri", aws.uri() + "/container");
      setSystemProperty("aws.endpointUrlSts", aws.uri());
      properties.put("client.assume-role.arn", "arn:aws:iam::123456789012:role/writer");
      store.follow((request, server) -> new Reply(200, Map.of("etag", "\"1\""), ""));
      try (Job job = new Job(withoutKeys(), Map.of())) {
        while (keysUsed().size() < 3) {
          job.insert(Samples.row(1).toArray()).flush();
        }
      }
    }
    assertThat(keysUsed()).allMatch(key -> key.startsWith("ASIAROLE"));
    assertThat(store.seen(request -> !request.header("x-amz-security-token").equals("role-token")))
        .isEmpty();
  }
}
