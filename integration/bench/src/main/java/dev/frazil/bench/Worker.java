package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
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
 *   <li>{@code pipeline <job> <broker>/<warm-up topic>/<topic> <connector> <folder> [<profile
 *       prefix>]}: the same from two topics.
 *   <li>{@code scan <job> <tables> <connector> <folder> [<profile prefix>]}: reads the two tables
 *       that {@code measure} left in {@code tables}, and leaves the file {@code answer} as well.
 * </ul>
 */
abstract class Worker {
  static final String WARM_UP_TABLE = "warm-up";
  static final String TABLE = "table";
  static final String MEASUREMENT = "measurement";
  static final String ANSWER = "answer";
  static final String CHECKSUM = "checksum";

  /** The system property with the time between checkpoints. */
  static final String CHECKPOINT_SECONDS = "frazil.bench.checkpoint-seconds";

  /** The warm-up job writes this many rows, or all if there are fewer. */
  static final long WARM_UP_ROWS = 500_000;

  private static final int WARM_UP_SCANS = 3;

  /** One job: the first {@code blocks} blocks of each part of the cache go to the table. */
  record Write(Job job, Connector connector, RowCache cache, int blocks, Path table) {}

  /** One pipeline: all messages of a topic go to the table. */
  record Pipeline(Job job, Connector connector, String broker, String topic, Path table) {}

  abstract RowCache.Encoder encoder(Dataset dataset);

  /** Starts the engine, which runs until the JVM exits. */
  abstract void start(Job job, Connector connector) throws Exception;

  /** Returns once the rows are committed. */
  abstract void write(Write write) throws Exception;

  /** Returns once the topic's messages are committed. */
  abstract void run(Pipeline pipeline) throws Exception;

  /** Prepares a read, which returns one row. */
  abstract Callable<List<Object>> scan(Scan scan) throws Exception;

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
    if (args[0].equals("generate")) {
      cache(job, args[2]).generate(() -> encoder(job.dataset()));
      return null;
    }
    Connector connector = Connector.valueOf(args[3]);
    Path folder = Path.of(args[4]);
    Optional<Path> profile = args.length > 5 ? Optional.of(Path.of(args[5])) : Optional.empty();
    Profiler profiler = profile.isPresent() ? new Profiler() : null;
    start(job, connector);
    Callable<List<Object>> measured =
        switch (args[0]) {
          case "scan" -> warmUpScan(job, connector, Path.of(args[2]));
          case "pipeline" -> warmUpPipeline(job, connector, args[2].split("/", -1), folder);
          default -> warmUpWrite(job, connector, cache(job, args[2]), folder);
        };
    System.gc();
    Meter.settle();

    if (profiler != null) {
      profiler.restart();
    }
    Meter meter = new Meter();
    List<Object> answer = measured.call();
    Measurement measurement = meter.stop(nativePeak());
    if (profiler != null) {
      profiler.finish(profile.get());
    }
    Files.writeString(folder.resolve(MEASUREMENT), measurement.format());
    Files.write(folder.resolve(ANSWER), answer.stream().map(String::valueOf).toList());
    return null;
  }

  private static RowCache cache(Job job, String rows) {
    return new RowCache(Folders.home(), job.engine(), job.dataset(), Long.parseLong(rows));
  }

  private Callable<List<Object>> warmUpWrite(
      Job job, Connector connector, RowCache cache, Path folder) throws Exception {
    int blocks = cache.blocks();
    int warmUpBlocks = (int) Math.ceil(blocks * Math.min(1, (double) WARM_UP_ROWS / cache.rows()));
    write(new Write(job, connector, cache, warmUpBlocks, folder.resolve(WARM_UP_TABLE)));
    return () -> {
      write(new Write(job, connector, cache, blocks, folder.resolve(TABLE)));
      return List.of();
    };
  }

  private Callable<List<Object>> warmUpPipeline(
      Job job, Connector connector, String[] source, Path folder) throws Exception {
    run(new Pipeline(job, connector, source[0], source[1], folder.resolve(WARM_UP_TABLE)));
    return () -> {
      run(new Pipeline(job, connector, source[0], source[2], folder.resolve(TABLE)));
      return List.of();
    };
  }

  private Callable<List<Object>> warmUpScan(Job job, Connector connector, Path tables)
      throws Exception {
    for (int round = 0; round < WARM_UP_SCANS && job != Job.SPARK_CHANGELOG; round++) {
      Path table = own(job, tables.resolve(WARM_UP_TABLE), WARM_UP_TABLE + round);
      scan(new Scan(job, connector, table)).call();
    }
    return scan(new Scan(job, connector, own(job, tables.resolve(TABLE), TABLE)));
  }

  /** A job that changes its table gets a fork of it, in the run's folder. */
  private static Path own(Job job, Path table, String name) throws IOException {
    return job == Job.SPARK_COMPACT ? Forks.fork(table, Path.of(name).toAbsolutePath()) : table;
  }
}
