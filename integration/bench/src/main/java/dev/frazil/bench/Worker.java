package dev.frazil.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Callable;

/**
 * The program of a JVM that the driver starts. Its arguments are one of:
 *
 * <ul>
 *   <li>{@code generate <job> <rows>}: fills the job's row cache.
 *   <li>{@code measure <job> <rows> <connector> <folder> [<profile prefix>]}: writes a warm-up into
 *       the folder's table {@code warm-up} and all rows into {@code table}, and leaves the latter's
 *       {@link Measurement} in the file {@code measurement}.
 * </ul>
 */
abstract class Worker {
  static final String WARM_UP_TABLE = "warm-up";
  static final String TABLE = "table";
  static final String MEASUREMENT = "measurement";
  static final String CHECKSUM = "checksum";

  /** The warm-up job writes this many rows, or all if there are fewer. */
  private static final long WARM_UP_ROWS = 500_000;

  /** One job: the first {@code blocks} blocks of each part of the cache go to the table. */
  record Write(Job job, Connector connector, RowCache cache, int blocks, Path table) {}

  abstract RowCache.Encoder encoder(Dataset dataset);

  /** Starts the engine, which runs until the JVM exits. */
  abstract void start() throws Exception;

  /** Returns once the rows are committed. */
  abstract void write(Write write) throws Exception;

  /** The most native bytes that one writer of the last job held, or 0 if the engine cannot tell. */
  long nativePeak() {
    return 0;
  }

  /** Runs a program and ends the JVM, which an engine's threads would otherwise keep alive. */
  static void exitAfter(Callable<?> program) {
    int status = 1;
    try {
      program.call();
      status = 0;
    } catch (Throwable e) {
      e.printStackTrace(System.err);
    } finally {
      System.exit(status);
    }
  }

  final Void run(String[] args) throws Exception {
    Job job = Job.valueOf(args[1]);
    RowCache cache =
        new RowCache(Folders.home(), job.engine(), job.dataset(), Long.parseLong(args[2]));
    if (args[0].equals("generate")) {
      cache.generate(() -> encoder(job.dataset()));
    } else {
      Optional<Path> profile = args.length > 5 ? Optional.of(Path.of(args[5])) : Optional.empty();
      measure(job, Connector.valueOf(args[3]), cache, Path.of(args[4]), profile);
    }
    return null;
  }

  private void measure(
      Job job, Connector connector, RowCache cache, Path folder, Optional<Path> profile)
      throws Exception {
    Profiler profiler = profile.isPresent() ? new Profiler() : null;
    int blocks = cache.blocks();
    int warmUpBlocks = (int) Math.ceil(blocks * Math.min(1, (double) WARM_UP_ROWS / cache.rows()));
    start();
    write(new Write(job, connector, cache, warmUpBlocks, folder.resolve(WARM_UP_TABLE)));
    System.gc();
    Meter.settle();

    if (profiler != null) {
      profiler.restart();
    }
    Meter meter = new Meter();
    write(new Write(job, connector, cache, blocks, folder.resolve(TABLE)));
    Measurement measurement = meter.stop(nativePeak());
    if (profiler != null) {
      profiler.finish(profile.get());
    }
    Files.writeString(folder.resolve(MEASUREMENT), measurement.format());
  }
}
