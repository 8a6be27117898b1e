package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.bridge.Change;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A commit from a clock that ran ahead does not date the later ones. */
class ClockTest {
  private static final long AHEAD = 300_000;

  @TempDir Path folder;

  /** Makes the table's newest version one that a machine with such a clock wrote. */
  private static void moveAhead(Table table) throws IOException {
    Path head = Path.of(Tables.metadata(table).metadataFileLocation().replace("file:", ""));
    ObjectMapper mapper = new ObjectMapper();
    ObjectNode json = (ObjectNode) mapper.readTree(head.toFile());
    long time = System.currentTimeMillis() + AHEAD;
    json.put("last-updated-ms", time);
    for (String list : List.of("snapshots", "snapshot-log")) {
      ((ObjectNode) json.get(list).get(json.get(list).size() - 1)).put("timestamp-ms", time);
    }
    mapper.writeValue(head.toFile(), json);
  }

  @Test
  void laterSnapshotsHaveTheTrueTimeAndExpire() throws IOException {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    TableHandle ref = Job.ref(table);
    Samples.append(ref, List.of(Samples.row(1)));
    moveAhead(table);
    Samples.append(ref, List.of(Samples.row(2)));
    Samples.append(ref, List.of(Samples.row(3)));
    long now = System.currentTimeMillis();
    table = Tables.load(folder);
    assertThat(table.currentSnapshot().timestampMillis()).isLessThanOrEqualTo(now);
    Call.expire(ref).with("older_than", now + 1).run();
    table.refresh();
    table.newAppend().commit();
    assertThat(Tables.snapshots(table)).hasSize(2);
    assertThat(Rows.read(table)).hasSize(3);
  }

  @Test
  void aChangeThatMakesNoSnapshotGoesThrough() throws IOException {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    Samples.append(Job.ref(table), List.of(Samples.row(1)));
    moveAhead(table);
    Job.ref(table).alter(List.of(Change.property("comment", "now")));
    assertThat(Tables.load(folder).properties()).containsEntry("comment", "now");
  }
}
