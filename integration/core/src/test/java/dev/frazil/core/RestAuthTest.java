package dev.frazil.core;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.TableHandle;
import dev.frazil.servers.Certificates;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.net.URI;
import java.net.URLDecoder;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import software.amazon.awssdk.http.ContentStreamProvider;
import software.amazon.awssdk.http.SdkHttpMethod;
import software.amazon.awssdk.http.SdkHttpRequest;
import software.amazon.awssdk.http.auth.aws.signer.AwsV4HttpSigner;
import software.amazon.awssdk.identity.spi.AwsSessionCredentialsIdentity;

/** Logins and TLS. The server has neither, so a proxy in front of it checks them. */
@Tag("remote")
class RestAuthTest {
  private static final String PASSWORD = "hoar:frost &=";

  @AutoClose private final Proxy proxy = new Proxy(Rest.ENDPOINT);
  private final Map<String, String> properties = Rest.properties(proxy.uri(), S3.ENDPOINT);
  private final Map<String, Instant> tokens = new ConcurrentHashMap<>();
  private final AtomicInteger issued = new AtomicInteger();
  private final AtomicInteger refused = new AtomicInteger();

  /** A refusal quotes all that it was sent. */
  private void admitOnly(Predicate<Request> isValid, int tokenSeconds) {
    proxy.follow(
        (request, server) -> {
          String form = URLDecoder.decode(request.body(), UTF_8);
          boolean asksForToken = request.target().equals("/v1/oauth/tokens");
          boolean hasCredential =
              form.contains("client_secret=" + PASSWORD) && form.contains("client_id=skater");
          if (asksForToken && (hasCredential || isValid.test(request))) {
            String token = "issued-token-" + issued.incrementAndGet();
            tokens.put("Bearer " + token, Instant.now().plusSeconds(tokenSeconds));
            return Reply.json(
                200,
                "{\"access_token\": \"%s\", \"expires_in\": %d}".formatted(token, tokenSeconds));
          }
          if (isValid.test(request)) {
            return server.apply(request.withHeader("authorization", null));
          }
          refused.incrementAndGet();
          return new Reply(401, Map.of(), request.header("authorization") + request.body() + form);
        });
  }

  private boolean hasLiveToken(Request request) {
    return Instant.now()
        .isBefore(tokens.getOrDefault(request.header("authorization"), Instant.MIN));
  }

  private void writeAndRead() {
    TableHandle table = Samples.create(properties, List.of());
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(Scans.read(table)).containsExactly(Samples.row(1));
  }

  @ParameterizedTest
  @ValueSource(strings = {"client_credentials", "token-exchange"})
  void aTokenIsRenewedBeforeItExpires(String grant) {
    admitOnly(this::hasLiveToken, 4);
    if (grant.equals("client_credentials")) {
      properties.put("credential", "skater:" + PASSWORD);
    } else {
      tokens.put("Bearer first-token", Instant.now().plusSeconds(60));
      properties.putAll(Map.of("token", "first-token", "token-expires-in-ms", "2000"));
    }
    properties.put("scope", "PRINCIPAL_ROLE:ALL");
    while (issued.get() < 3) {
      writeAndRead();
    }
    assertThat(refused).hasValue(0);
    assertThat(proxy.seen(request -> request.target().contains("oauth")))
        .allSatisfy(r -> assertThat(r.body()).contains(grant, "scope=PRINCIPAL_ROLE%3AALL"));
  }

  @Test
  void aRevokedTokenIsReplaced() {
    admitOnly(this::hasLiveToken, 3600);
    properties.put("credential", "skater:" + PASSWORD);
    writeAndRead();
    tokens.clear();
    writeAndRead();
    assertThat(issued).hasValue(2);
  }

  @Test
  void theServersConfigurationMayChangeTheLogin() {
    proxy.follow(
        (request, server) ->
            request.target().equals("/v1/config")
                ? Reply.json(200, "{\"overrides\": {\"token\": \"second-token\"}}")
                : server.apply(request));
    properties.put("token", "first-token");
    writeAndRead();
    assertThat(proxy.seen(r -> !r.header("authorization").equals("Bearer second-token")))
        .hasSize(1);
  }

  @Test
  void aPasswordIsSent() {
    String basic = Base64.getEncoder().encodeToString(("skater:" + PASSWORD).getBytes(UTF_8));
    admitOnly(request -> request.header("authorization").equals("Basic " + basic), 0);
    properties.put("rest.auth.type", "basic");
    properties.put("rest.auth.basic.username", "skater");
    properties.put("rest.auth.basic.password", PASSWORD);
    writeAndRead();
  }

  @ParameterizedTest
  @CsvSource({
    "token, thawed/token",
    "credential, skater:thawed secret",
    "header.X-Key, 'thawed\nx'"
  })
  void aWrongLoginIsNamedAndNotQuoted(String key, String value) {
    admitOnly(this::hasLiveToken, 60);
    properties.put(key, value);
    assertThatThrownBy(this::writeAndRead)
        .hasMessageContaining("`" + key + "`")
        .hasMessageNotContaining("thawed");
  }

  /** The AWS SDK signs each request again, and must get the same signature. */
  @Test
  void requestsAreSignedAsTheAwsSdkSignsThem() {
    admitOnly(r -> sign(r).equals(r.header("authorization")), 0);
    properties.putAll(
        Map.of(
            "rest.sigv4-enabled", "true",
            "rest.signing-name", "s3tables",
            "rest.signing-region", "eu-north-1",
            "rest.access-key-id", "signer",
            "rest.secret-access-key", PASSWORD,
            "rest.session-token", "session-token",
            "token", "bearer-token",
            "warehouse", "arn:aws:s3tables:eu-north-1:1:bucket/my lake"));
    writeAndRead();
    assertThat(Catalog.of(properties).namespaceExists(List.of("a b:é", "c"))).isFalse();
    assertThat(proxy.seen(r -> !r.header("original-authorization").equals("Bearer bearer-token")))
        .isEmpty();
  }

  private String sign(Request request) {
    SdkHttpRequest.Builder unsigned =
        SdkHttpRequest.builder()
            .method(SdkHttpMethod.fromValue(request.method()))
            .uri(URI.create(proxy.uri() + request.target()));
    String signed = request.header("authorization").replaceAll(".*SignedHeaders=|,.*", "");
    for (String name : signed.split(";", -1)) {
      unsigned.putHeader(name, request.header(name));
    }
    Instant time =
        DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX")
            .parse(request.header("x-amz-date"), Instant::from);
    return AwsV4HttpSigner.create()
        .sign(
            signing ->
                signing
                    .identity(
                        AwsSessionCredentialsIdentity.create("signer", PASSWORD, "session-token"))
                    .request(unsigned.build())
                    .payload(ContentStreamProvider.fromString(request.body(), ISO_8859_1))
                    .putProperty(AwsV4HttpSigner.SERVICE_SIGNING_NAME, "s3tables")
                    .putProperty(AwsV4HttpSigner.REGION_NAME, "eu-north-1")
                    .putProperty(AwsV4HttpSigner.SIGNING_CLOCK, Clock.fixed(time, ZoneOffset.UTC)))
        .request()
        .firstMatchingHeader("Authorization")
        .orElseThrow();
  }

  @Test
  void aPrivateAuthorityIsTrustedOnlyWhenGiven(@TempDir Path folder) throws Exception {
    Certificates certificates = Certificates.create(folder);
    Path trusted = certificates.trustStore();
    String pem = certificates.authority().toString();
    SSLContext tls = certificates.serverContext();
    try (Proxy catalog = new Proxy(Rest.ENDPOINT, tls);
        Proxy files = new Proxy(S3.ENDPOINT, tls)) {
      properties.putAll(Rest.properties(catalog.uri(), files.uri()));
      assertThatThrownBy(this::writeAndRead).hasMessageContaining("`tls.ca-file`");
      properties.put("tls.ca-file", pem);
      writeAndRead();
      properties.remove("tls.ca-file");
      properties.put("catalog-name", "another client");
      System.setProperty("javax.net.ssl.trustStore", trusted.toString());
      System.setProperty("javax.net.ssl.trustStorePassword", Certificates.PASSWORD);
      writeAndRead();
    } finally {
      System.clearProperty("javax.net.ssl.trustStore");
      System.clearProperty("javax.net.ssl.trustStorePassword");
    }
  }
}
