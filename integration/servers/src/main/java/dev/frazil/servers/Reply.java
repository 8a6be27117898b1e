package dev.frazil.servers;

import java.util.Map;

/**
 * An HTTP response.
 *
 * @param body one character for each byte
 */
public record Reply(int status, Map<String, String> headers, String body) {
  /** Closes the connection instead. */
  public static final Reply LOST = new Reply(0, Map.of(), "");

  static final String CUT_OFF = "x-cut-off";

  public static Reply json(int status, String body) {
    return new Reply(status, Map.of("content-type", "application/json"), body);
  }

  /** A REST catalog's error. */
  public static Reply error(int status, String message) {
    return json(
        status,
        "{\"error\": {\"code\": %d, \"type\": \"Injected\", \"message\": \"%s\"}}"
            .formatted(status, message));
  }

  public static Reply s3Error(int status, String code) {
    return new Reply(status, Map.of(), "<Error><Code>" + code + "</Code></Error>");
  }

  /** This reply, with its connection closed halfway through the body. */
  public Reply cutOff() {
    return new Reply(status, Map.of(CUT_OFF, ""), body);
  }

  /** Puts a member into the object that the body is, in place of an empty one of that name. */
  public Reply withMember(String name, String json) {
    String rest = body.replaceFirst(",\"" + name + "\":\\{}", "").substring(1);
    return new Reply(status, headers, "{\"" + name + "\":" + json + "," + rest);
  }
}
