package dev.frazil.chaos;

import dev.frazil.servers.Program;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** An engine's processes on loopback, from its own distribution, with one job. */
interface Cluster extends AutoCloseable {
  /** Flags for JVMs that do not live long. */
  List<String> QUICK_START =
      List.of(
          "-XX:TieredStopAtLevel=1",
          "-XX:+UseSerialGC",
          "-XX:+UnlockDiagnosticVMOptions",
          "-XX:-BytecodeVerificationRemote");

  /** Starts what is not running, as a supervisor would. The job goes on from its last state. */
  void revive() throws Exception;

  /** What holds the job together: Flink's JobManager, or Spark's driver and then its master. */
  List<Program> masters();

  List<Program> workers();

  /** Has the job go on with another number of tasks. */
  void rescale(RandomGenerator random) throws Exception;

  default Stream<Program> all() {
    return Stream.concat(masters().stream(), workers().stream());
  }

  @Override
  default void close() {
    all().forEach(Program::kill);
  }

  static Path home(String engine) throws IOException {
    return Path.of(Program.installed(engine, "../home")).normalize().toRealPath();
  }

  /** The jars that the build names in these system properties, as a classpath. */
  static String jars(String... names) {
    return Stream.of(names)
        .map(name -> System.getProperty(name + ".jar"))
        .collect(Collectors.joining(File.pathSeparator));
  }

  /** The flags of an engine's JVM. Its start scripts would take longer than most faults do. */
  static List<String> java(Path folder) {
    List<String> command = new ArrayList<>(List.of(Program.inJdk("java")));
    ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(flag -> flag.matches("(--add-opens|-Dfrazil.library|-Dio.netty).*"))
        .forEach(command::add);
    command.add("-Djava.io.tmpdir=" + folder);
    return command;
  }
}
