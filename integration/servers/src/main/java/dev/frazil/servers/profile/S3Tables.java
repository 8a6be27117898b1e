package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;
import java.util.Map;

/** The Iceberg REST endpoint of Amazon S3 Tables, from public recordings of its answers. */
final class S3Tables extends Profile {
  S3Tables() {
    super(
        "arn%3Aaws%3As3tables%3Aus-east-1%3A111122223333%3Abucket%2Flake",
        Gap.ANY_NAME, Gap.STAGING, Gap.NAMESPACE_PROPERTIES, Gap.DROP_WITHOUT_PURGE, Gap.DELETING);
  }

  @Override
  void configure(ObjectNode config) {
    object(config, "defaults")
        .put("s3.delete-enabled", "false")
        .put("write.object-storage.enabled", "true")
        .put("write.object-storage.partitioned-paths", "false");
  }

  @Override
  Reply intercept(Call call) {
    if (call.isNested()) {
      return error(
          400, "multipart_namespace_not_supported", "Multipart namespaces are not supported.");
    } else if (call.stages()) {
      return error(400, "BadRequestException", "Stage-create is currently not supported.");
    } else if (call.creates() && !call.body().has("stage-create")) {
      return error(
          400, "BadRequestException", "stage-create is a required field and cannot be null");
    } else if (call.drops(false)) {
      return error(
          400, "purge_enabled", "S3 Tables only supports dropping tables with purge enabled.");
    } else if (call.path().matches(".*/(views.*|properties)")) {
      return new Reply(404, Map.of(), "<UnknownOperationException/>");
    }
    return null;
  }
}
