package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;

/** A server on Iceberg 1.7, from its source. It lists no endpoints, and parses updates strictly. */
final class OldIceberg extends Profile {
  OldIceberg() {
    super("");
  }

  @Override
  void configure(ObjectNode config) {
    config.putObject("overrides");
  }

  @Override
  Reply intercept(Call call) {
    if (call.updates("remove-snapshots").stream()
        .anyMatch(it -> it.path("snapshot-ids").size() != 1)) {
      return error(
          400,
          "IllegalArgumentException",
          "Invalid set of snapshot ids to remove. Expected one value");
    } else if (!call.updates("remove-schemas").isEmpty()
        || !call.updates("remove-partition-specs").isEmpty()) {
      return error(
          400, "UnsupportedOperationException", "Cannot convert metadata update action from json");
    } else if (call.updates("set-statistics").stream().anyMatch(it -> !it.has("snapshot-id"))) {
      return error(400, "IllegalArgumentException", "Cannot parse missing long: snapshot-id");
    } else if (call.updates("add-schema").stream()
        .anyMatch(
            it ->
                it.path("last-column-id").asInt() < stored(call).path("last-column-id").asInt())) {
      return error(400, "IllegalArgumentException", "Invalid last column ID");
    }
    return null;
  }
}
