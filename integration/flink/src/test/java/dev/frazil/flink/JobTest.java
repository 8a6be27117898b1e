package dev.frazil.flink;

import dev.frazil.oracle.JobCases;
import dev.frazil.servers.Installation;
import java.io.IOException;
import java.nio.file.Path;

/** {@code frazil run} on Flink, in a process of its own. */
class JobTest extends JobCases {
  @Override
  protected Installation install(Path home) throws IOException {
    return Installation.onClasspath(home, "flink", "flink");
  }
}
