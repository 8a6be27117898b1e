package dev.frazil.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Signs requests with the key of {@link S3}, as a catalog's signer does. */
public final class SigV4 {
  private static final String UNSIGNED = "UNSIGNED-PAYLOAD";

  private SigV4() {}

  /** The given headers, whose names are in lower case, and those of the signature. */
  public static Map<String, String> sign(
      String service, String method, URI uri, Map<String, String> given) {
    String time =
        ZonedDateTime.now(ZoneOffset.UTC)
            .format(DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'"));
    Map<String, String> headers = new TreeMap<>(given);
    headers.putAll(
        Map.of("host", uri.getAuthority(), "x-amz-date", time, "x-amz-content-sha256", UNSIGNED));
    String names = String.join(";", headers.keySet());
    StringBuilder lines = new StringBuilder();
    headers.forEach((name, value) -> lines.append(name).append(':').append(value).append('\n'));
    String request =
        String.join("\n", method, uri.getRawPath(), query(uri), lines, names, UNSIGNED);
    List<String> scope = List.of(time.substring(0, 8), "us-east-1", service, "aws4_request");
    try {
      String hash =
          HexFormat.of()
              .formatHex(MessageDigest.getInstance("SHA-256").digest(request.getBytes(UTF_8)));
      byte[] key = ("AWS4" + S3.SECRET).getBytes(UTF_8);
      for (String part : scope) {
        key = hmac(key, part);
      }
      byte[] signature =
          hmac(key, String.join("\n", "AWS4-HMAC-SHA256", time, String.join("/", scope), hash));
      headers.put(
          "authorization",
          "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s"
              .formatted(
                  S3.KEY, String.join("/", scope), names, HexFormat.of().formatHex(signature)));
      return headers;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException(e);
    }
  }

  private static String query(URI uri) {
    return Stream.ofNullable(uri.getRawQuery())
        .flatMap(query -> Stream.of(query.split("&", -1)))
        .map(pair -> (pair + "=").split("=", -1))
        .map(
            pair ->
                pair[0]
                    + "="
                    + URLEncoder.encode(URLDecoder.decode(pair[1], UTF_8), UTF_8)
                        .replace("+", "%20"))
        .sorted()
        .collect(Collectors.joining("&"));
  }

  private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(text.getBytes(UTF_8));
  }
}
