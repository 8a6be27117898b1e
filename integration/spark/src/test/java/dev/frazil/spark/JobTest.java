package dev.frazil.spark;

import dev.frazil.oracle.JobCases;
import dev.frazil.servers.Installation;
import java.io.IOException;
import java.nio.file.Path;

/** {@code frazil run} on Spark, in a process of its own. */
class JobTest extends JobCases {
  @Override
  protected Installation install(Path home) throws IOException {
    return Installation.onClasspath(
        home,
        "spark",
        "spark-submit",
        "-Dspark.master=local[2]",
        "-Dspark.ui.enabled=false",
        "-Dspark.driver.host=127.0.0.1",
        "-Dspark.driver.bindAddress=127.0.0.1");
  }
}
