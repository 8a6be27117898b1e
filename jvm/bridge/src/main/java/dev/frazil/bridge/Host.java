package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Answers the native library's questions about this JVM, on the thread that called it. */
final class Host {
  private static final int MAX_CAUSES = 8;

  /** The jar to suggest for a missing class, by package prefix. The first match wins. */
  private static final List<Map.Entry<String, String>> JARS =
      List.of(
          Map.entry("org.apache.hadoop.hive.", "hive-metastore (flink-sql-connector-hive has it)"),
          Map.entry("org.apache.thrift.", "hive-metastore (flink-sql-connector-hive has it)"),
          Map.entry("org.apache.hadoop.", "hadoop-client-api and hadoop-client-runtime"),
          Map.entry("org.apache.iceberg.", "iceberg-flink-runtime or iceberg-spark-runtime"),
          Map.entry("software.amazon.", "iceberg-aws-bundle"),
          Map.entry("com.google.", "iceberg-gcp-bundle"));

  private Host() {}

  /** A failure that the native side turns into an error of this kind. */
  static final class Failure extends Exception {
    private static final long serialVersionUID = 1L;

    private final String kind;

    Failure(String kind, Throwable cause) {
      super(cause);
      this.kind = kind;
    }
  }

  /** Called by the native library. */
  static byte[] answer(byte[] question) {
    try {
      return Json.encode(Json.object("value", value(Json.decode(question))));
    } catch (Failure e) {
      return error(e.kind, e.getCause());
    } catch (IOException | GeneralSecurityException | RuntimeException | LinkageError e) {
      return error("Storage", e);
    }
  }

  private static Object value(Json question) throws Failure, IOException, GeneralSecurityException {
    return switch (question.get("op").string()) {
      case "certificates" -> certificates();
      case "system-properties" -> systemProperties(question.get("names").list(Json::string));
      case "resource" -> resource(question.get("name").string());
      case "has-class" -> hasClass(question.get("name").string());
      default -> JavaCatalog.answer(question);
    };
  }

  private static ClassLoader loader() {
    return Objects.requireNonNullElse(
        Thread.currentThread().getContextClassLoader(), Host.class.getClassLoader());
  }

  static boolean hasClass(String name) {
    return loader().getResource(name.replace('.', '/') + ".class") != null;
  }

  private static String resource(String name) throws IOException {
    try (InputStream content = loader().getResourceAsStream(name)) {
      return content == null ? null : new String(content.readAllBytes(), UTF_8);
    }
  }

  private static Map<String, String> systemProperties(List<String> names) {
    Map<String, String> values = new HashMap<>();
    names.forEach(name -> values.compute(name, (key, none) -> System.getProperty(key)));
    return values;
  }

  /** The certificates of the authorities that this JVM trusts, as DER in Base64. */
  private static List<String> certificates() throws GeneralSecurityException {
    TrustManagerFactory factory =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    factory.init((KeyStore) null);
    List<String> encoded = new ArrayList<>();
    for (TrustManager manager : factory.getTrustManagers()) {
      if (manager instanceof X509TrustManager x509) {
        for (X509Certificate certificate : x509.getAcceptedIssuers()) {
          encoded.add(Base64.getEncoder().encodeToString(certificate.getEncoded()));
        }
      }
    }
    return encoded;
  }

  private static byte[] error(String kind, Throwable failure) {
    List<Throwable> causes = new ArrayList<>();
    for (Throwable cause = failure;
        cause != null && causes.size() < MAX_CAUSES;
        cause = cause.getCause()) {
      causes.add(cause);
      causes.addAll(List.of(cause.getSuppressed()));
    }
    String message = "";
    for (Throwable cause : causes) {
      String text = String.valueOf(cause.getMessage());
      boolean isMissing =
          cause instanceof NoClassDefFoundError || cause instanceof ClassNotFoundException;
      if (isMissing && !text.contains(" ") && !kind.equals("CommitStateUnknown")) {
        return Json.encode(Json.object("error", List.of("Unsupported", missing(text))));
      }
      message += message.contains(text) ? "" : (message.isEmpty() ? "" : ": ") + cause;
    }
    return Json.encode(Json.object("error", List.of(kind, message)));
  }

  private static String missing(String path) {
    String name = path.replace('/', '.');
    String jar =
        JARS.stream()
            .filter(entry -> name.startsWith(entry.getKey()))
            .map(Map.Entry::getValue)
            .findFirst()
            .orElse("the jar that has it");
    return "this catalog runs in Iceberg Java and needs the class %s; add %s beside Frazil's jar"
        .formatted(name, jar);
  }
}
