package dev.frazil.bridge;

import java.io.File;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Makes the Hadoop configuration of a Java catalog. Use it only if Hadoop is on the classpath. */
final class HadoopConf {
  private HadoopConf() {}

  /** The result is typed loosely so that its caller links without Hadoop. */
  static Object of(Map<String, String> properties) {
    Configuration conf = new Configuration();
    for (String folder :
        new String[] {System.getenv("HADOOP_CONF_DIR"), properties.get("hadoop-conf-dir")}) {
      add(conf, folder, "core-site.xml");
      add(conf, folder, "hdfs-site.xml");
    }
    conf.addResource("hive-site.xml");
    String hive = properties.get("hive-conf-dir");
    if (hive != null && !add(conf, hive, "hive-site.xml")) {
      throw new IllegalArgumentException("`hive-conf-dir`, " + hive + ", has no hive-site.xml");
    }
    properties.forEach(
        (key, value) -> {
          if (key.startsWith("hadoop.")) {
            conf.set(key.substring("hadoop.".length()), value);
          } else if (key.startsWith("fs.") || key.startsWith("dfs.")) {
            conf.set(key, value);
          }
        });
    return conf;
  }

  private static boolean add(Configuration conf, String folder, String name) {
    boolean exists = folder != null && new File(folder, name).isFile();
    if (exists) {
      conf.addResource(new Path(new File(folder, name).toURI()));
    }
    return exists;
  }
}
