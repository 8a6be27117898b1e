package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.bridge.Change;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Table metadata as old and other writers leave it, which Iceberg Java opens. */
class ForeignMetadataTest {
  private static final Schema SCHEMA = new Schema(ChangeStream.SCHEMA.columns());
  private static final ObjectMapper JSON = new ObjectMapper();

  @TempDir Path folder;

  private File head() {
    return new File(
        Tables.metadata(Tables.load(folder)).metadataFileLocation().replace("file:", ""));
  }

  private void edit(Consumer<ObjectNode> change) throws IOException {
    File head = head();
    ObjectNode json = (ObjectNode) JSON.readTree(head);
    change.accept(json);
    JSON.writeValue(head, json);
    new File(head.getParent(), "." + head.getName() + ".crc").delete();
  }

  private static void append(Table table, long id) {
    GenericRecord row = GenericRecord.create(SCHEMA);
    Tables.append(table, List.of(row.copy(Map.of("id", id, "part", 1, "val", "v", "seq", id))));
  }

  private void assertBothRead(int rows) {
    Table table = Tables.load(folder);
    assertThat(Rows.read(table)).hasSize(rows);
    Rows.assertSame(Scans.read(table), Rows.read(table));
  }

  @Test
  void aSnapshotThatNamesItsManifestsIsReadBuiltOnAndExpired() throws IOException {
    Table table = Tables.create(folder, SCHEMA, 1);
    append(table, 1);
    String manifest = table.currentSnapshot().allManifests(table.io()).get(0).path();
    edit(
        json -> {
          ObjectNode snapshot = (ObjectNode) json.get("snapshots").get(0);
          snapshot.remove(List.of("manifest-list", "summary"));
          snapshot.putArray("manifests").add(manifest);
          json.remove(List.of("refs", "schemas", "partition-specs", "sort-orders"));
        });
    assertBothRead(1);
    Job.ref(table).alter(List.of(Change.property("format-version", "2")));
    Samples.append(Job.ref(table), List.of(Samples.row(2)));
    Call.expire(Job.ref(table)).with("older_than", System.currentTimeMillis() + 1).run();
    assertThat(Tables.snapshots(Tables.load(folder))).hasSize(1);
    assertBothRead(2);
  }

  @Test
  void aSnapshotWhoseNamedManifestIsGoneStillExpires() throws IOException {
    Table table = Tables.create(folder, SCHEMA, 1);
    append(table, 1);
    append(table, 2);
    edit(
        json -> {
          ObjectNode snapshot = (ObjectNode) json.get("snapshots").get(0);
          snapshot.remove("manifest-list");
          snapshot.putArray("manifests").add(table.location() + "/metadata/gone.avro");
        });
    Call.expire(Job.ref(table)).with("older_than", System.currentTimeMillis() + 1).run();
    assertThat(Tables.snapshots(Tables.load(folder))).hasSize(1);
    assertBothRead(2);
  }

  @Test
  void aVoidFieldWithItsColumnsNameTakesCommits() {
    PartitionSpec spec = PartitionSpec.builderFor(SCHEMA).identity("part").build();
    Table table = Tables.create(folder, SCHEMA, spec, 1, Map.of());
    table.updateSpec().removeField("part").commit();
    table.updateProperties().set("format-version", "2").commit();
    Samples.append(Job.ref(table), List.of(Samples.row(1)));
    assertBothRead(1);
  }

  @Test
  void anEmptyTableOfVersion1GetsABranch() {
    Table table = Tables.create(folder, SCHEMA, 1);
    Job.ref(table).alter(List.of(Change.statement("ALTER TABLE t CREATE BRANCH b")));
    assertThat(Tables.load(folder).snapshot("b").sequenceNumber()).isZero();
    assertBothRead(0);
  }

  @Test
  void whatFrazilDoesNotKnowSurvivesItsCommit() throws IOException {
    Table table = Tables.create(folder, SCHEMA, 3);
    append(table, 1);
    table.updateSchema().addColumn("shape", Types.GeometryType.crs84()).commit();
    table.updateSchema().deleteColumn("shape").commit();
    edit(
        json -> {
          json.putObject("from-the-future").put("answer", 42);
          ((ObjectNode) json.get("snapshots").get(0)).put("also-new", true);
        });
    JsonNode before = JSON.readTree(head());
    Samples.append(Job.ref(table), List.of(Samples.row(2)));
    JsonNode after = JSON.readTree(head());
    assertThat(after.get("from-the-future")).isEqualTo(before.get("from-the-future"));
    assertThat(after.get("snapshots").get(0)).isEqualTo(before.get("snapshots").get(0));
    assertThat((ArrayNode) after.get("schemas"))
        .containsExactlyInAnyOrderElementsOf(before.get("schemas"));
    assertBothRead(2);
  }
}
