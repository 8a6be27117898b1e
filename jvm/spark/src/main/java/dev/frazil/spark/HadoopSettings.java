package dev.frazil.spark;

import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.SparkSession;

/** The session's Hadoop settings, which the official connector goes by too. */
final class HadoopSettings {
  private HadoopSettings() {}

  /** Those that are not Hadoop's defaults or Spark's own, as catalog properties. */
  static Map<String, String> ofSession() {
    Configuration conf = SparkSession.active().sessionState().newHadoopConf();
    Map<String, String> properties = new HashMap<>();
    for (Map.Entry<String, String> entry : conf) {
      String key = entry.getKey();
      String[] sources = conf.getPropertySources(key);
      boolean isDefault = sources != null && sources[sources.length - 1].endsWith("-default.xml");
      if (!isDefault && !key.startsWith("spark.")) {
        properties.put("hadoop." + key, conf.get(key, entry.getValue()));
      }
    }
    return properties;
  }
}
