package dev.frazil.bench;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.Table;

/** Times commits of many writers' files, to a small table and to one with a million files. */
final class Commits {
  private static final int WRITERS = 1_000;
  private static final int ROWS_PER_WRITER = 50;
  private static final int FILES = 1_000_000;
  private static final int FILES_PER_APPEND = 50_000;

  /** Enough for two merges of small manifests, which come with every hundredth. */
  private static final int SMALL_COMMITS = 200;

  private final Table table;
  private final WritePlan plan;
  private final List<List<Object>> rows;
  private long files;

  private Commits(Job job, Path location, Map<String, String> properties) {
    JobTables.create(job, location, properties);
    table = Tables.load(location);
    TableHandle ref = TableHandle.atPath(location.toString(), Map.of());
    Map<String, String> options =
        Map.of("upsert-enabled", Boolean.toString(job.dataset().key().isPresent()));
    plan = WritePlan.create(ref, WritePlan.Engine.FLINK, ref.load().columns(), options, List.of());
    rows =
        new Tpch(job.dataset(), 8L * WRITERS * ROWS_PER_WRITER)
            .part(0)
            .filter(change -> change.kind() == Change.Kind.INSERT)
            .map(Change::values)
            .toList();
  }

  /** Returns the report's text. */
  static String run(Options options, Path scratch) throws IOException, BenchException {
    StringBuilder report =
        new StringBuilder(
            """
            Milliseconds for a commit, median and most:

            | Job | 1,000 writers | The same, with a million files | 2 writers, with a million files |
            |---|---|---|---|""");
    for (Job job : List.of(Job.FLINK_APPEND, Job.FLINK_UPSERT)) {
      Path folder = scratch.resolve(Job.COMMITS.label());
      Commits commits = new Commits(job, folder, options.properties());
      commits.time(WRITERS, 1);
      String small = commits.time(WRITERS, options.repeats());
      commits.fill();
      String large = commits.time(WRITERS, options.repeats());
      report.append(
          "%n| %s | %s | %s | %s |"
              .formatted(job.label(), small, large, commits.time(2, SMALL_COMMITS)));
      Folders.delete(folder);
    }
    return report.toString();
  }

  private String time(int writers, int repeats) throws BenchException {
    double[] millis = new double[repeats];
    try (Committer committer = new Committer(plan, Map.of())) {
      for (int repeat = 0; repeat < repeats; repeat++) {
        List<Bytes> pending = flush(writers);
        long start = System.nanoTime();
        committer.commitOnce(pending);
        millis[repeat] = (System.nanoTime() - start) / 1e6;
      }
    }
    files += (long) writers * repeats;
    table.refresh();
    String found = table.currentSnapshot().summary().get("total-data-files");
    if (Long.parseLong(found) != files) {
      throw new BenchException(table + " has " + found + " data files, not " + files);
    }
    Arrays.sort(millis);
    return String.format(Locale.ROOT, "%,.0f / %,.0f", millis[repeats / 2], millis[repeats - 1]);
  }

  private List<Bytes> flush(int writers) {
    List<Bytes> pending = new ArrayList<>();
    for (int task = 0; task < writers; task++) {
      try (Writer writer = new Writer(plan, task, 0, null)) {
        rows.subList(task * ROWS_PER_WRITER, (task + 1) * ROWS_PER_WRITER)
            .forEach(row -> OrderWriter.append(writer, (Long) row.get(0), row));
        pending.add(writer.flush().pending());
      }
    }
    return pending;
  }

  /** Iceberg Java adds entries with the statistics of real files. Their own files do not exist. */
  private void fill() {
    List<DataFile> real = Tables.dataFiles(table);
    for (int added = 0; added < FILES; added += FILES_PER_APPEND) {
      AppendFiles append = table.newFastAppend();
      for (int i = 0; i < FILES_PER_APPEND; i++) {
        String path = table.location() + "/data/" + UUID.randomUUID() + ".parquet";
        append.appendFile(
            DataFiles.builder(table.spec()).copy(real.get(i % real.size())).withPath(path).build());
      }
      append.commit();
    }
    files += FILES;
  }
}
