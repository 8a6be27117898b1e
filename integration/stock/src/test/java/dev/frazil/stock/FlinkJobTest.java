package dev.frazil.stock;

import dev.frazil.oracle.JobCases;
import dev.frazil.servers.Installation;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;

/** {@code frazil run} submits to a session cluster, which has the jar in its {@code lib/}. */
class FlinkJobTest extends JobCases {
  private FlinkCluster cluster;

  @Override
  protected Installation install(Path home) throws IOException {
    cluster = new FlinkCluster(home, false, 2, "execution.checkpointing.interval: 100ms");
    return new Installation(
        "flink",
        "",
        Map.of(
            "FLINK_HOME",
            home.resolve("flink").toString(),
            "SPARK_HOME",
            home.toString(),
            "JAVA_HOME",
            System.getProperty("java.home")));
  }

  @AfterEach
  void close() {
    cluster.close();
  }
}
