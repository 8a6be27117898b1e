package dev.frazil.servers.profile;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;
import java.util.Base64;

/** Nessie's Iceberg REST catalog, from its source. It shows one snapshot, and signs requests. */
final class Nessie extends Profile {
  Nessie() {
    super(
        "main%7Clake",
        Gap.ANY_NAME, Gap.REFERENCES, Gap.VERSION_3, Gap.GARBAGE_COLLECTION, Gap.LISTING);
  }

  @Override
  public boolean delegatesAccess() {
    return true;
  }

  @Override
  void configure(ObjectNode config) {
    object(config, "overrides")
        .put("uri", proxy().uri() + "/")
        .put("nessie.is-nessie-catalog", "true");
    object(config, "defaults").put("rest-page-size", "200");
    Polaris.everyEndpoint(config);
  }

  @Override
  Reply intercept(Call call) {
    if (call.is("POST", "s3sign/.*")) {
      byte[] location = Base64.getUrlDecoder().decode(call.path().substring("s3sign/".length()));
      Reply signed = sign(call, new String(location, UTF_8));
      return signed != null
          ? signed
          : error(403, "NotAuthorizedException", "URI not allowed for signing");
    } else if (call.creates()) {
      call.body().remove("location");
      object(call.body(), "properties").put("format-version", "2");
    }
    if (call.body().findValues("ref").stream().anyMatch(ref -> !ref.asText().equals("main"))) {
      return error(409, "", "Requirement failed: ref must be 'main'");
    } else if (call.updates("set-snapshot-ref").stream()
        .anyMatch(it -> !it.path("ref-name").asText().equals("main"))) {
      return error(
          500, "IllegalStateException", "Nessie only supports the current snapshot-ref 'main'");
    } else if (!call.updates("remove-snapshots").isEmpty()) {
      return error(
          500,
          "UnsupportedOperationException",
          "Nessie Catalog does not allow external snapshot management");
    } else if (call.updates("upgrade-format-version").stream()
        .anyMatch(it -> it.path("format-version").asInt() != 2)) {
      return error(500, "UnsupportedOperationException", "Implement format version update");
    }
    return null;
  }

  @Override
  void amend(Call call, ObjectNode reply) {
    ObjectNode metadata = object(reply, "metadata");
    JsonNode all = metadata.path("snapshots");
    var snapshots = metadata.putArray("snapshots");
    var log = metadata.putArray("snapshot-log");
    for (JsonNode snapshot : all) {
      if (snapshot.get("snapshot-id").equals(metadata.get("current-snapshot-id"))) {
        ((ObjectNode) snapshot).remove("parent-snapshot-id");
        snapshots.add(snapshot);
        log.add(((ObjectNode) snapshot).deepCopy().retain("snapshot-id", "timestamp-ms"));
      }
    }
    metadata.putArray("metadata-log");
    object(metadata, "properties")
        .put("gc.enabled", "false")
        .put("nessie.commit.ref", "main")
        .put("nessie.commit.id", metadata.path("last-updated-ms").asText());
    String location =
        Base64.getUrlEncoder()
            .withoutPadding()
            .encodeToString(metadata.path("location").asText().getBytes(UTF_8));
    object(reply, "config")
        .put("s3.remote-signing-enabled", "true")
        .put("s3.signer", "S3V4RestSigner")
        .put("s3.signer.uri", proxy().uri() + "/")
        .put("s3.signer.endpoint", "v1/main%7Clake/s3sign/" + location);
  }
}
