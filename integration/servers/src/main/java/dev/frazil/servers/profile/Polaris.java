package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;
import java.util.Locale;
import java.util.Map;

/** Apache Polaris with its default settings, from its source. */
final class Polaris extends Profile {
  private static final String DELEGATION = "X-Iceberg-Access-Delegation";

  Polaris() {
    super("lake", Gap.ANY_NAME);
  }

  @Override
  public boolean delegatesAccess() {
    return true;
  }

  @Override
  public Map<String, String> properties() {
    Map<String, String> properties = super.properties();
    properties.put("header." + DELEGATION, "vended-credentials");
    return properties;
  }

  @Override
  void configure(ObjectNode config) {
    object(config, "overrides").put("namespace-separator", "%1F");
    everyEndpoint(config);
  }

  /** All of the spec's that Frazil has a use for, but that of credentials. */
  static void everyEndpoint(ObjectNode config) {
    endpoints(
        config,
        "GET,POST namespaces",
        "GET,HEAD,DELETE $n",
        "POST $n/properties",
        "GET,POST $n/tables",
        "GET,HEAD,POST,DELETE $n/tables/{table}",
        "POST tables/rename",
        "POST $n/register",
        "POST transactions/commit",
        "GET,POST $n/views",
        "GET,HEAD,POST,DELETE $n/views/{view}",
        "POST views/rename");
  }

  @Override
  Reply intercept(Call call) {
    if (call.drops(true)) {
      return error(
          403,
          "ForbiddenException",
          "Unable to purge entity. To enable this feature, set the Polaris configuration DROP_WITH_PURGE_ENABLED");
    } else if (call.is("GET", Call.TABLE + "/credentials")) {
      JsonNode metadata = stored(call);
      return metadata.isMissingNode()
          ? error(404, "NoSuchTableException", "Table does not exist")
          : reply(withCredentials(JSON.createObjectNode(), metadata));
    }
    return null;
  }

  private static ObjectNode withCredentials(ObjectNode reply, JsonNode metadata) {
    vend(
        reply
            .putArray("storage-credentials")
            .addObject()
            .put("prefix", metadata.path("location").asText())
            .putObject("config"));
    return reply;
  }

  @Override
  void amend(Call call, ObjectNode reply) {
    if (call.request().header(DELEGATION.toLowerCase(Locale.ROOT)).contains("vended-credentials")) {
      vend(object(reply, "config"))
          .put("client.refresh-credentials-endpoint", "v1/lake/" + call.table() + "/credentials");
      withCredentials(reply, reply.get("metadata"));
    }
  }
}
