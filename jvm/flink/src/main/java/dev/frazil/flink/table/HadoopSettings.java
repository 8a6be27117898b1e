package dev.frazil.flink.table;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.ReadableConfig;

/** The Hadoop settings in Flink's configuration, which the official connector goes by too. */
public final class HadoopSettings {
  private HadoopSettings() {}

  /** Returns the settings as catalog properties. */
  public static Map<String, String> of(ReadableConfig configuration) {
    Map<String, String> properties = new HashMap<>();
    configuration
        .toMap()
        .forEach(
            (key, value) -> {
              if (key.startsWith("flink.hadoop.")) {
                properties.put(key.substring("flink.".length()), value);
              } else if (key.equals("env.hadoop.conf.dir")) {
                properties.put("hadoop-conf-dir", value);
              }
            });
    return properties;
  }
}
