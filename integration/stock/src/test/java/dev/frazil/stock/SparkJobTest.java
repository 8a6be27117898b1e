package dev.frazil.stock;

import dev.frazil.oracle.JobCases;
import dev.frazil.servers.Installation;
import dev.frazil.servers.Program;
import java.nio.file.Path;
import java.util.Map;

/**
 * {@code frazil run} submits the jar that lies beside it, and executors have their own processes.
 */
class SparkJobTest extends JobCases {
  @Override
  protected Installation install(Path home) {
    return new Installation(
        "spark",
        "[spark]\narguments = ['--master', 'local-cluster[2,1,1024]']\n",
        Map.of(
            "SPARK_HOME",
            Release.home("spark").toString(),
            "SPARK_LOCAL_IP",
            Program.HOST,
            "SPARK_SCALA_VERSION",
            "2.13",
            "JAVA_HOME",
            System.getProperty("java.home")));
  }
}
