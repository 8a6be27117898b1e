package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;

/** Microsoft OneLake's table API, from its documentation. It only reads. */
final class OneLake extends Profile {
  OneLake() {
    super("workspace/item");
  }

  @Override
  void configure(ObjectNode config) {
    endpoints(
        config, "GET namespaces", "GET,HEAD $n", "GET $n/tables", "GET,HEAD $n/tables/{table}");
  }

  @Override
  Reply intercept(Call call) {
    return call.is("GET", ".*")
        ? null
        : Reply.json(
            404,
            "{\"error\": {\"code\": \"NotFound\", \"message\": \"Requested Api is not found.\"}}");
  }
}
