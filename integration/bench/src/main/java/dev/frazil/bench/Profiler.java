package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import one.profiler.AsyncProfiler;

/** Samples the CPU time of every thread, with Java and native frames. */
final class Profiler {
  private final AsyncProfiler profiler = AsyncProfiler.getInstance();

  /**
   * Starts sampling. Do so before Frazil loads: it deletes its copy of the native library at once,
   * and the profiler must have read the symbols by then.
   */
  Profiler() throws IOException {
    start();
  }

  /** Drops the samples so far. */
  void restart() throws IOException {
    profiler.execute("stop");
    start();
  }

  /** Stops, and writes the stacks to {@code <prefix>.collapsed} and a summary to {@code .txt}. */
  void finish(Path prefix) throws IOException {
    profiler.execute("stop");
    String stacks = profiler.execute("collapsed");
    Files.writeString(Path.of(prefix + ".collapsed"), stacks);
    Files.writeString(Path.of(prefix + ".txt"), TopFrames.summarize(stacks));
  }

  private void start() throws IOException {
    profiler.execute("start,event=itimer,interval=5ms,cstack=dwarf");
  }
}
