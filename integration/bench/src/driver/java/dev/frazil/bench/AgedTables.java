package dev.frazil.bench;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileMetadata;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotParser;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadataParser;

/** Makes tables with many snapshots or files, by multiplying the metadata of a few real ones. */
final class AgedTables {
  /** The key of the one row in each file that a selective read wants. */
  static final long RARE_KEY = -1;

  /** One file in this many has that key. */
  static final int RARITY = 2_000;

  /** Upserts choose among the keys below this. */
  static final int UPSERTED_KEYS = 90_000;

  private static final int ROWS_PER_KEYED_FILE = 10;
  private static final int REAL_FILES = 200;
  private static final int FILES_PER_APPEND = 50_000;
  private static final List<List<Object>> ROWS =
      new Tpch(Dataset.LINEITEM, 100_000).part(0).map(Change::values).toList();

  private AgedTables() {}

  static WritePlan plan(Path location) {
    TableHandle table = TableHandle.atPath(location.toString(), Map.of());
    return WritePlan.create(
        table, WritePlan.Engine.FLINK, table.load().columns(), Map.of(), List.of());
  }

  /** Writes a file with a row for each key from {@code first} on. */
  static Bytes flush(WritePlan plan, long first, int rows) {
    try (Writer writer = new Writer(plan, 0, 0, null)) {
      for (long key = first; key < first + rows; key++) {
        append(writer, key);
      }
      return writer.flush().pending();
    }
  }

  static void append(Writer writer, long key) {
    OrderWriter.append(writer, key, ROWS.get(Math.floorMod(key, ROWS.size())));
  }

  /** Creates a table of {@code lineitem} with one snapshot, in which each file has 50 rows. */
  private static Table create(Path location, int files) {
    JobTables.create(Job.FLINK_APPEND, location, Map.of());
    WritePlan plan = plan(location);
    List<Bytes> pending = new ArrayList<>();
    for (int file = 0; file < files; file++) {
      pending.add(flush(plan, 50L * file, 50));
    }
    try (Committer committer = new Committer(plan, Map.of())) {
      committer.commitOnce(pending);
    }
    return Tables.load(location);
  }

  /** An append of a file that is like {@code real}, with the summary that Flink's sink gives it. */
  static void appendAsFlink(Table table, DataFile real) {
    table
        .newAppend()
        .appendFile(copy(table, real, newPath(table)))
        .set("flink.job-id", "0123456789abcdef".repeat(2))
        .set("flink.operator-id", "fedcba9876543210".repeat(2))
        .set("flink.max-committed-checkpoint-id", "1")
        .commit();
  }

  /** Puts copies of a real snapshot before it. Their manifest lists are never read. */
  static void withSnapshots(Path location, int count) throws IOException {
    Table table = create(location, 1);
    long parent = table.currentSnapshot().snapshotId();
    appendAsFlink(table, Tables.dataFiles(table).get(0));
    Snapshot real = table.currentSnapshot();
    String json = SnapshotParser.toJson(real, false);
    StringBuilder snapshots = new StringBuilder();
    StringBuilder log = new StringBuilder();
    long before = parent;
    for (int sequence = 2; sequence <= count; sequence++) {
      long id = sequence == count ? real.snapshotId() : 1_000_000_000_000_000_000L + sequence;
      snapshots.append(sequence > 2 ? "," : "");
      snapshots.append(
          json.replace(Long.toString(real.snapshotId()), Long.toString(id))
              .replace(Long.toString(parent), Long.toString(before))
              .replace("\"sequence-number\":2", "\"sequence-number\":" + sequence));
      log.append(sequence > 2 ? "," : "").append(logEntry(real, id));
      before = id;
    }
    String metadata = TableMetadataParser.toJson(Tables.metadata(table));
    // Each commit leaves three files in the folder, which a path catalog lists.
    for (int version = 4; version < count; version++) {
      Files.createFile(location.resolve("metadata/v" + version + ".metadata.json"));
      Files.createFile(location.resolve("metadata/" + UUID.randomUUID() + "-m0.avro"));
      Files.createFile(location.resolve("metadata/snap-" + UUID.randomUUID() + ".avro"));
    }
    Files.delete(location.resolve("metadata/version-hint.text"));
    Files.deleteIfExists(location.resolve("metadata/.version-hint.text.crc"));
    Files.writeString(location.resolve("metadata/version-hint.text"), Integer.toString(count));
    Files.writeString(
        location.resolve("metadata/v" + count + ".metadata.json"),
        metadata
            .replace(json, snapshots)
            .replace(logEntry(real, real.snapshotId()), log)
            .replace("\"last-sequence-number\":2", "\"last-sequence-number\":" + count));
  }

  private static String logEntry(Snapshot snapshot, long id) {
    return "{\"timestamp-ms\":" + snapshot.timestampMillis() + ",\"snapshot-id\":" + id + "}";
  }

  /** Only the files that have the rare key exist, as links to one real file. */
  static void withFiles(Path location, int count) throws IOException {
    Table table = create(location, REAL_FILES);
    List<DataFile> real = Tables.dataFiles(table);
    WritePlan plan = plan(location);
    try (Committer committer = new Committer(plan, Map.of())) {
      committer.commitOnce(List.of(flush(plan, RARE_KEY, 1)));
    }
    table.refresh();
    DataFile rare =
        Tables.dataFiles(table).stream()
            .filter(it -> it.recordCount() == 1)
            .findAny()
            .orElseThrow();
    AppendFiles append = table.newFastAppend();
    for (int file = REAL_FILES + 1; file < count; file++) {
      append.appendFile(
          file % RARITY == 0
              ? copy(table, rare, link(table, rare.location()))
              : copy(table, real.get(file % REAL_FILES), newPath(table)));
      if ((file + 1) % FILES_PER_APPEND == 0 || file + 1 == count) {
        append.commit();
        append = table.newFastAppend();
      }
    }
  }

  /**
   * As many data files of two rows as equality delete files, each of which deletes one of those.
   */
  static void withDeletes(Path location, int count) throws IOException {
    Path pattern = location.resolveSibling(location.getFileName() + "-pattern");
    try (OrderWriter writer = OrderWriter.create(pattern, Map.of(), "equality")) {
      writer.upsert(1);
      writer.upsert(2);
      writer.commit();
      writer.upsert(1);
      writer.commit();
    }
    Table real = Tables.load(pattern);
    DataFile data =
        Tables.dataFiles(real).stream().filter(it -> it.recordCount() == 2).findAny().orElseThrow();
    DeleteFile delete =
        Tables.deleteFiles(real).stream()
            .filter(it -> it.recordCount() == 1)
            .findAny()
            .orElseThrow();
    JobTables.create(Job.FLINK_UPSERT, location, Map.of());
    Files.createDirectories(location.resolve("data"));
    Table table = Tables.load(location);
    AppendFiles append = table.newFastAppend();
    for (int file = 0; file < count; file++) {
      append.appendFile(copy(table, data, link(table, data.location())));
    }
    append.commit();
    RowDelta deletes = table.newRowDelta();
    for (int file = 0; file < count; file++) {
      FileMetadata.Builder copy = FileMetadata.deleteFileBuilder(table.spec()).copy(delete);
      deletes.addDeletes(
          copy.ofEqualityDeletes(1).withPath(link(table, delete.location())).build());
    }
    deletes.commit();
  }

  /**
   * Has a real file for every {@link #ROWS_PER_KEYED_FILE} of the {@link #UPSERTED_KEYS}. The
   * others are links to files of other keys.
   */
  static void withKeys(Path location, int count) throws IOException {
    JobTables.create(Job.FLINK_APPEND, location, Map.of());
    WritePlan plan = plan(location);
    int real = UPSERTED_KEYS / ROWS_PER_KEYED_FILE;
    commitFiles(plan, UPSERTED_KEYS, 1_000);
    Table table = Tables.load(location);
    List<DataFile> others = Tables.dataFiles(table);
    commitFiles(plan, 0, real);
    table.refresh();
    for (int first = real + others.size(); first < count; first += FILES_PER_APPEND) {
      AppendFiles append = table.newFastAppend();
      for (int file = first; file < Math.min(count, first + FILES_PER_APPEND); file++) {
        DataFile other = others.get(file % others.size());
        append.appendFile(copy(table, other, link(table, other.location())));
      }
      append.commit();
    }
  }

  private static void commitFiles(WritePlan plan, long firstKey, int files) {
    List<Bytes> pending = new ArrayList<>();
    for (long file = 0; file < files; file++) {
      pending.add(flush(plan, firstKey + file * ROWS_PER_KEYED_FILE, ROWS_PER_KEYED_FILE));
    }
    try (Committer committer = new Committer(plan, Map.of())) {
      committer.commitOnce(pending);
    }
  }

  private static String newPath(Table table) {
    return table.location() + "/data/" + UUID.randomUUID() + ".parquet";
  }

  private static String link(Table table, String file) throws IOException {
    return Files.createLink(Path.of(newPath(table)), Path.of(file)).toString();
  }

  private static DataFile copy(Table table, DataFile real, String path) {
    return DataFiles.builder(table.spec()).copy(real).withPath(path).build();
  }
}
