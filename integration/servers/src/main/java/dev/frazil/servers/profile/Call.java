package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Request;
import java.util.ArrayList;
import java.util.List;

/**
 * A request to a REST catalog.
 *
 * @param path what follows the catalog's prefix, without the query
 * @param body an empty object if it has none. A profile may change it.
 */
record Call(Request request, String path, String query, ObjectNode body) {
  static final String TABLE = "namespaces/[^/]+/tables/[^/]+";

  boolean is(String method, String pathPattern) {
    return request.method().equals(method) && path.matches(pathPattern);
  }

  boolean creates() {
    return is("POST", "namespaces/[^/]+/tables");
  }

  boolean stages() {
    return creates() && body.path("stage-create").asBoolean();
  }

  boolean drops(boolean withPurge) {
    return is("DELETE", TABLE) && query.contains("purgeRequested=true") == withPurge;
  }

  /** Whether it names a namespace of several levels, or asks for those. */
  boolean isNested() {
    return query.contains("parent=") || path.contains("%1F") || body.path("namespace").size() > 1;
  }

  /** The updates of a commit that have this action. */
  List<JsonNode> updates(String action) {
    List<JsonNode> updates = new ArrayList<>();
    body.path("updates").forEach(updates::add);
    updates.removeIf(update -> !update.path("action").asText().equals(action));
    return updates;
  }

  /** The path of the table that it creates or is about. */
  String table() {
    return creates() ? path + "/" + body.path("name").asText() : path;
  }
}
