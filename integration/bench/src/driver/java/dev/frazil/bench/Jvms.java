package dev.frazil.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;

/** Runs programs in fresh JVMs, on the classpaths that the build wrote to {@code <engine>.args}. */
final class Jvms {
  /** The heap grows only as a job needs it to, so that it shows in resident memory. */
  static final List<String> GROWING_HEAP = List.of("-XX:+UseG1GC", "-Xms512m", "-Xmx4g");

  /** The heap is resident from the start, so that all growth is outside it. */
  static final List<String> FIXED_HEAP =
      List.of("-XX:+UseG1GC", "-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch");

  /** For generating and verifying rows. */
  static final List<String> UNMEASURED = List.of("-XX:+UseParallelGC", "-XX:MaxRAMPercentage=50");

  private static final int TIMEOUT_MINUTES = 30;
  private static final int LOG_LINES = 15;

  private final Path library;

  Jvms(Path library) {
    this.library = library;
    Runtime.getRuntime()
        .addShutdownHook(
            new Thread(
                () -> ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly)));
  }

  /** Runs the engine's {@link Worker}. */
  void worker(Engine engine, List<String> flags, List<String> args, Path folder)
      throws IOException, InterruptedException, BenchException {
    run(engine, engine == Engine.FLINK ? "FlinkWorker" : "SparkWorker", flags, args, folder);
  }

  /** Runs a main class to its end, with its log and temporary files in {@code folder}. */
  void run(Engine engine, String mainClass, List<String> flags, List<String> args, Path folder)
      throws IOException, InterruptedException, BenchException {
    start(engine.name().toLowerCase(Locale.ROOT), mainClass, flags, args, folder);
  }

  /** Runs a class of this program, with the heap and the compilers that a measured JVM has. */
  void driver(String mainClass, List<String> args, Path folder)
      throws IOException, InterruptedException, BenchException {
    List<String> flags = new ArrayList<>(List.of("-XX:-UseSerialGC", "-XX:TieredStopAtLevel=4"));
    flags.addAll(GROWING_HEAP);
    start("bench", mainClass, flags, args, folder);
  }

  private void start(
      String program, String mainClass, List<String> flags, List<String> args, Path folder)
      throws IOException, InterruptedException, BenchException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.add("@" + Folders.home().resolve(program + ".args"));
    command.add("-Dfrazil.library.path=" + library);
    command.add("-Djava.io.tmpdir=" + Files.createDirectories(folder.resolve("tmp")));
    command.addAll(flags);
    command.add(Jvms.class.getPackageName() + "." + mainClass);
    command.addAll(args);

    Path log = folder.resolve("log");
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile());
    builder.environment().put("SPARK_LOCAL_IP", "127.0.0.1");
    Process process = builder.start();
    if (!process.waitFor(TIMEOUT_MINUTES, TimeUnit.MINUTES)) {
      process.destroyForcibly().waitFor();
      throw new BenchException(
          mainClass + " took over " + TIMEOUT_MINUTES + " minutes: see " + log);
    }
    if (process.exitValue() != 0) {
      throw new BenchException(
          mainClass + " exited with " + process.exitValue() + ". From " + log + ":\n" + tail(log));
    }
  }

  /** The last lines that are not stack frames. */
  private static String tail(Path log) throws IOException {
    List<String> lines =
        new String(Files.readAllBytes(log), UTF_8)
            .lines()
            .filter(l -> !l.startsWith("\t"))
            .toList();
    return String.join("\n", lines.subList(Math.max(0, lines.size() - LOG_LINES), lines.size()));
  }
}
