package dev.frazil.servers.profile;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.servers.Reply;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Lakekeeper 0.13 without STS, from its source. It takes a token, and signs requests. */
final class Lakekeeper extends Profile {
  private static final String TOKEN = "keeper-token";

  /** The location of each table that has been shown, by its UUID. */
  private final Map<String, String> locations = new ConcurrentHashMap<>();

  Lakekeeper() {
    super("0198a5b2", Gap.ANY_NAME, Gap.LISTING);
  }

  @Override
  public boolean delegatesAccess() {
    return true;
  }

  @Override
  public Map<String, String> properties() {
    Map<String, String> properties = super.properties();
    properties.put("token", TOKEN);
    return properties;
  }

  @Override
  void configure(ObjectNode config) {
    object(config, "defaults").put("rest-page-size", "100");
    Polaris.everyEndpoint(config);
  }

  @Override
  Reply intercept(Call call) {
    if (!call.request().header("authorization").equals("Bearer " + TOKEN)) {
      return error(401, "AuthenticationFailed", "No token");
    } else if (call.is("POST", "tabular-id/.*/v1/aws/s3/sign")) {
      Reply signed = sign(call, locations.get(call.path().split("/", -1)[1]));
      return signed != null
          ? signed
          : error(400, "UriNotS3", "URI does not match S3 host or path style");
    } else if (call.is("DELETE", Call.TABLE) && !call.query().contains("purgeRequested")) {
      return error(500, "Purged", "The real server would delete the files of this table");
    }
    return null;
  }

  @Override
  void amend(Call call, ObjectNode reply) {
    String uuid = reply.at("/metadata/table-uuid").asText();
    locations.put(uuid, reply.at("/metadata/location").asText());
    object(reply, "config")
        .put("s3.remote-signing-enabled", "true")
        .put("s3.signer", "S3V4RestSigner")
        .put("client.region", "us-east-1")
        .put("signer.uri", proxy().uri() + "/")
        .put("signer.endpoint", "v1/0198a5b2/tabular-id/" + uuid + "/v1/aws/s3/sign");
  }
}
