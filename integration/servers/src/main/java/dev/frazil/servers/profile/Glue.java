package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Rest;
import java.util.Map;

/** AWS Glue's Iceberg REST endpoint, from public recordings of its answers. */
final class Glue extends Profile {
  Glue() {
    super("catalogs/111122223333", Gap.ANY_NAME, Gap.STAGING, Gap.RENAME);
  }

  @Override
  public Map<String, String> properties() {
    Map<String, String> properties = super.properties();
    properties.put("warehouse", Rest.BACKEND.get("warehouse"));
    return properties;
  }

  @Override
  void configure(ObjectNode config) {
    object(config, "defaults")
        .put("prefix", "111122223333")
        .put("header.Content-Type", "application/x-amz-json-1.1")
        .put("token-refresh-enabled", "false");
  }

  @Override
  Reply intercept(Call call) {
    if (call.isNested()) {
      return error(
          400,
          "IllegalArgumentException",
          "Glue dataCatalog does not support multipart namespace.");
    } else if (call.creates() && !call.body().has("location")) {
      return error(
          400,
          "InvalidInputException",
          "Location information cannot be null while creating an iceberg table");
    } else if (call.stages()) {
      return error(400, "InvalidInputException", "Stage create is not supported");
    } else if (call.drops(true)) {
      return error(
          400, "InvalidInputException", "PurgeRequested cannot be true for Glue iceberg tables.");
    } else if (call.path().matches(".*/views.*|tables/rename")) {
      return error(
          406, "OperationNotSupportedException", "The endpoint is not supported for Glue Catalog.");
    }
    return null;
  }

  @Override
  void amend(Call call, ObjectNode reply) {
    object(reply, "metadata").putArray("metadata-log");
    object(reply, "config").put("client.region", "us-east-1").put("table_type", "ICEBERG");
  }
}
