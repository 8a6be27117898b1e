package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The path catalog beside Iceberg Java, whose commit is a rename that may replace another's. */
class PathRaceTest {
  @TempDir Path folder;
  private Table table;

  @BeforeEach
  void createTable() {
    Map<String, String> patient =
        Map.of(
            "commit.retry.num-retries", "1000",
            "commit.retry.min-wait-ms", "1",
            "commit.retry.max-wait-ms", "20");
    table = Tables.create(folder, ChangeStream.SCHEMA, PartitionSpec.unpartitioned(), 2, patient);
  }

  private Path version(int number) {
    return folder.resolve("metadata/v" + number + ".metadata.json");
  }

  private void appendWithJava(long id) {
    Record record = GenericRecord.create(table.schema());
    Tables.append(
        table, List.of(record.copy(Map.of("id", id, "part", 0, "val", "row", "seq", 0L))));
  }

  /** The draft of a commit by Java that has seen version 2 to be free, and has not yet renamed. */
  private Path draft() throws IOException {
    appendWithJava(1);
    Files.delete(folder.resolve("metadata/.v2.metadata.json.crc"));
    Files.writeString(folder.resolve("metadata/version-hint.text"), "1");
    Files.delete(folder.resolve("metadata/.version-hint.text.crc"));
    return Files.move(version(2), version(2).resolveSibling(UUID.randomUUID() + ".metadata.json"));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 300})
  void aCommitThatJavaIsAboutToReplaceIsMadeAgain(int storageSecondsBehind) throws IOException {
    Path draft = draft();
    for (Path file : List.of(version(1), draft)) {
      Files.setLastModifiedTime(
          file, FileTime.from(Instant.now().minusSeconds(storageSecondsBehind)));
    }
    CompletableFuture<Void> ours =
        CompletableFuture.runAsync(
            () -> Samples.append(Job.ref(table), List.of(Samples.row(2))),
            task -> new Thread(task).start());
    assertThatThrownBy(() -> ours.get(2, TimeUnit.SECONDS)).isInstanceOf(TimeoutException.class);
    Files.move(draft, version(2), StandardCopyOption.ATOMIC_MOVE);
    ours.join();
    Rows.assertSame(Rows.read(Tables.load(folder)), List.of(Samples.row(1), Samples.row(2)));
  }

  @Test
  @Timeout(20)
  void theDraftOfAWriterThatDiedHoldsNothingUp() throws IOException {
    Files.setLastModifiedTime(draft(), FileTime.from(Instant.now().minusSeconds(120)));
    Samples.append(Job.ref(table), List.of(Samples.row(2)));
    assertThat(Rows.read(Tables.load(folder))).containsExactly(Samples.row(2));
  }

  @Test
  void neitherSideLosesACommit() {
    TableHandle ref = Job.ref(table);
    List<List<Object>> expected =
        Samples.race(
            40,
            this::appendWithJava,
            id -> Samples.append(ref, List.of(Samples.row(id))),
            id -> Samples.append(ref, List.of(Samples.row(id))));
    Rows.assertSame(Scans.read(ref), expected);
  }
}
