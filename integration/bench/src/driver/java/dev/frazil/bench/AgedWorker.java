package dev.frazil.bench;

import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.LongSupplier;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;

/** Repeats one piece of work on an aged table in a fresh JVM, and measures it after a warm-up. */
final class AgedWorker {
  /** Gets the CPU seconds of one repeat, and the count that the work returned. */
  static final String RESULT = "result";

  static final int CHANGELOG_COMMITS = 80;

  enum Work {
    FRAZIL_COMMIT(10),
    JAVA_COMMIT(10),
    JAVA_PLAN(2),
    FRAZIL_CHANGELOG(10),
    FRAZIL_LARGE_CHANGELOG(2),
    FRAZIL_UPSERT(20);

    private final int repeats;

    Work(int repeats) {
      this.repeats = repeats;
    }
  }

  private AgedWorker() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    Work work = Work.valueOf(args[0]);
    LongSupplier once = prepare(work, Path.of(args[1]));
    long count = 0;
    for (int repeat = 0; repeat < work.repeats; repeat++) {
      count = once.getAsLong();
    }
    Meter.settle();
    Meter meter = new Meter();
    for (int repeat = 0; repeat < work.repeats; repeat++) {
      count = once.getAsLong();
    }
    Files.writeString(Path.of(RESULT), meter.stop(0).cpuSeconds() / work.repeats + " " + count);
  }

  private static LongSupplier prepare(Work work, Path location) {
    return switch (work) {
      case FRAZIL_COMMIT -> {
        WritePlan plan = AgedTables.plan(location);
        Committer committer = new Committer(plan, Map.of());
        yield () -> committer.commitOnce(List.of(AgedTables.flush(plan, 0, 1))).snapshots();
      }
      case JAVA_COMMIT -> {
        Table table = Tables.load(location);
        DataFile real = Tables.dataFiles(table).get(0);
        yield () -> {
          AgedTables.appendAsFlink(table, real);
          return 1;
        };
      }
      case JAVA_PLAN -> {
        var rare = Expressions.equal("l_orderkey", AgedTables.RARE_KEY);
        yield () -> Tables.drain(Tables.load(location).newScan().filter(rare).planFiles()).size();
      }
      case FRAZIL_CHANGELOG -> {
        var history = Tables.load(location).history();
        long start = history.get(history.size() - 1 - CHANGELOG_COMMITS).snapshotId();
        yield () -> readChanges(atPath(location), start, JobTables.DEFAULT_BUDGET).rows();
      }
      case FRAZIL_LARGE_CHANGELOG -> {
        long start = Tables.load(location).history().get(0).snapshotId();
        yield () -> {
          Reader.releaseCaches();
          return readChanges(atPath(location), start, "16mb").rows();
        };
      }
      case FRAZIL_UPSERT -> upserts(atPath(location));
    };
  }

  private static TableHandle atPath(Path location) {
    return TableHandle.atPath(location.toString(), Map.of());
  }

  /** Commits 1,000 random keys at a time. */
  private static LongSupplier upserts(TableHandle table) {
    Map<String, String> options = Map.of("upsert-enabled", "true", "upsert-mode", "index");
    WritePlan plan =
        WritePlan.create(
            table, WritePlan.Engine.FLINK, table.load().columns(), options, List.of("l_orderkey"));
    Writer writer = new Writer(plan, 0, 0, null);
    Committer committer = new Committer(plan, Map.of());
    Random random = new Random(1);
    return () -> {
      random
          .longs(1_000, 0, AgedTables.UPSERTED_KEYS)
          .forEach(key -> AgedTables.append(writer, key));
      return committer.commitOnce(List.of(writer.flush().pending())).snapshots();
    };
  }

  record Read(long rows, long bytes) {}

  static Read readChanges(TableHandle table, long start, String budget) {
    Map<String, String> options =
        Map.of(
            "changelog",
            "true",
            "start-snapshot-id",
            Long.toString(start),
            "memory-budget",
            budget);
    ScanPlan plan = new ScanPlan(table, new ScanPlan.Request(WritePlan.Engine.FLINK, options));
    long rows = 0;
    long bytes = 0;
    for (ScanPlan.Split split : plan.batch(Filter.UNKNOWN, 1).splits()) {
      try (Reader reader = new Reader(plan, split.bytes(), 0, 0, false)) {
        for (int count = reader.next(); count > 0; count = reader.next()) {
          rows += count;
        }
        bytes += reader.bytesRead();
      }
    }
    return new Read(rows, bytes);
  }
}
