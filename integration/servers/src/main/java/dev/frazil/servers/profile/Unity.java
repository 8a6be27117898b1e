package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;
import java.util.List;

/** Databricks' Unity Catalog, from public recordings and reports. */
final class Unity extends Profile {
  Unity() {
    super(
        "catalogs/main",
        Gap.ANY_NAME,
        Gap.NAMESPACE_PROPERTIES,
        Gap.DELETES_ON_VERSION_2,
        Gap.GARBAGE_COLLECTION,
        Gap.DELETING);
  }

  @Override
  public boolean delegatesAccess() {
    return true;
  }

  @Override
  void configure(ObjectNode config) {
    object(config, "defaults")
        .put("snapshot-loading-mode", "refs")
        .put("rest-page-size", "1000")
        .put("s3.delete-enabled", "false");
    endpoints(
        config,
        "GET,POST namespaces",
        "GET,HEAD,DELETE $n",
        "POST $n/properties",
        "GET,POST $n/tables",
        "GET,HEAD,POST,DELETE $n/tables/{table}",
        "POST tables/rename",
        "GET $n/tables/{table}/credentials",
        "HEAD $n/views/{view}");
  }

  @Override
  Reply intercept(Call call) {
    List<JsonNode> snapshots = call.updates("add-snapshot");
    if (call.query().contains("parent=")) {
      return Reply.json(200, "{\"namespaces\": [], \"next-page-token\": null}");
    } else if (call.path().contains("/views")) {
      return Reply.json(404, "{\"error_code\": \"ENDPOINT_NOT_FOUND\"}");
    } else if (call.path().endsWith("/properties")) {
      return error(400, "BadRequestException", "Etag token version is missing");
    } else if (snapshots.size() > 1) {
      return error(
          409,
          "CommitFailedException",
          "Failed to commit to the table, requirement failed: Adding multiple snapshots in a single update is not supported.");
    } else if (snapshots.stream()
        .anyMatch(
            it ->
                it.at("/snapshot/summary").has("added-delete-files")
                    && !it.path("snapshot").has("first-row-id"))) {
      return error(
          400,
          "BadRequestException",
          "Iceberg delete files are not supported with format version < 3");
    }
    return null;
  }

  @Override
  void amend(Call call, ObjectNode reply) {
    object(reply.get("metadata"), "properties")
        .put("gc.enabled", "false")
        .put("write.object-storage.enabled", "true")
        .put("history.expire.max-snapshot-age-ms", "0");
    vend(object(reply, "config"));
    reply.putArray("storage-credentials");
  }
}
