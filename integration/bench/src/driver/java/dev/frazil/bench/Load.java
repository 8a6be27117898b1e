package dev.frazil.bench;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** Runs {@code bench_load.py}, which holds {@code frazil load} against PyIceberg and DuckDB. */
final class Load {
  private Load() {}

  /** Returns the report's text. */
  static String run(Options options) throws IOException, InterruptedException, BenchException {
    List<String> loaders = new ArrayList<>();
    if (options.connectors().contains(Connector.FRAZIL)) {
      loaders.add("frazil");
    }
    if (options.connectors().contains(Connector.OFFICIAL)) {
      loaders.addAll(List.of("pyiceberg", "duckdb"));
    }
    if (loaders.isEmpty()) {
      return "`load` has no floor.";
    }
    List<String> command =
        new ArrayList<>(
            List.of(
                System.getProperty("frazil.bench.python"),
                "-B",
                System.getProperty("frazil.bench.load"),
                Scale.command(),
                "--home=" + Folders.home(),
                "--rows=" + options.rows(),
                "--repeats=" + options.repeats(),
                "--loaders"));
    command.addAll(loaders);
    if (!options.verify()) {
      command.add("--no-verify");
    }
    if (options.keep()) {
      command.add("--keep");
    }
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    String report = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    if (process.waitFor() != 0) {
      throw new BenchException("bench_load.py exited with " + process.exitValue());
    }
    return report.strip();
  }
}
