package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.frazil.bridge.Change;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import dev.frazil.servers.Command;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.apache.avro.file.DataFileStream;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileMetadata;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SnapshotChanges;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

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
  void aVoidFieldWhoseColumnIsGoneTakesCommits() {
    PartitionSpec spec = PartitionSpec.builderFor(SCHEMA).identity("part").build();
    Table table = Tables.create(folder, SCHEMA, spec, 1, Map.of());
    table.updateSpec().removeField("part").commit();
    table.updateProperties().set("format-version", "2").commit();
    table.updateSchema().deleteColumn("part").commit();
    Samples.append(Job.ref(table), List.of(List.of(1L, "row", 0L)));
    assertThat(Scans.read(table))
        .containsExactly(List.of(1L, "row", 0L))
        .isEqualTo(Rows.read(table));
  }

  /** Writes the table's one manifest again, under a schema that {@code change} makes of its own. */
  private void editManifest(Table table, UnaryOperator<JsonNode> change) throws IOException {
    File file = new File(table.currentSnapshot().allManifests(table.io()).get(0).path());
    byte[] content = Files.readAllBytes(file.toPath());
    try (var in =
            new DataFileStream<>(new ByteArrayInputStream(content), new GenericDatumReader<>());
        var out = new DataFileWriter<>(new GenericDatumWriter<>())) {
      var schema =
          new org.apache.avro.Schema.Parser()
              .parse(change.apply(JSON.readTree(in.getSchema().toString())).toString());
      in.getMetaKeys().stream()
          .filter(key -> !key.startsWith("avro."))
          .forEach(key -> out.setMeta(key, in.getMeta(key)));
      out.create(schema, file);
      for (Object entry : in) {
        out.append(entry);
      }
    }
    new File(file.getParent(), "." + file.getName() + ".crc").delete();
  }

  private Table partitioned(int version) {
    PartitionSpec spec = PartitionSpec.builderFor(SCHEMA).identity("part").bucket("id", 4).build();
    Table table = Tables.create(folder, SCHEMA, spec, version, Map.of());
    Samples.append(Job.ref(table), List.of(Samples.row(1)));
    table.refresh();
    return table;
  }

  @Test
  void partitionFieldsWithoutIdsGoByTheirOrder() throws IOException {
    Table table = partitioned(1);
    List<List<Object>> rows = Rows.read(table);
    editManifest(table, ForeignMetadataTest::dropPartitionIds);
    edit(
        json -> {
          json.remove(List.of("partition-specs", "default-spec-id", "last-partition-id"));
          json.get("partition-spec").forEach(field -> ((ObjectNode) field).remove("field-id"));
        });
    assertThat(Scans.read(table)).isEqualTo(rows);
    Samples.append(Job.ref(table), List.of(Samples.row(2)));
    assertThat(Scans.read(table)).hasSize(2);
  }

  private static JsonNode dropPartitionIds(JsonNode type) {
    if (type.path("field-id").asInt() >= 1000) {
      ((ObjectNode) type).remove("field-id");
    }
    type.forEach(ForeignMetadataTest::dropPartitionIds);
    return type;
  }

  /** BigQuery makes each type a union with null, down to the entries of maps. */
  private static JsonNode nullable(JsonNode type) {
    for (String member : List.of("type", "items")) {
      JsonNode inner = type.path(member);
      boolean isSlot = member.equals("items") || type.has("field-id");
      if (isSlot && !inner.isMissingNode() && !inner.isArray()) {
        ((ObjectNode) type).putArray(member).add("null").add(inner);
      }
    }
    type.forEach(ForeignMetadataTest::nullable);
    return type;
  }

  @Test
  void aManifestWhoseEveryTypeIsNullableIsRead() throws IOException {
    Table table = partitioned(2);
    List<List<Object>> rows = Rows.read(table);
    editManifest(table, ForeignMetadataTest::nullable);
    assertThat(Scans.read(table)).isEqualTo(rows);
    Call.compact(table).run();
    assertBothRead(1);
  }

  /** A JSON tool that holds numbers as doubles rounds a snapshot's id. */
  @Test
  void manifestsThatNameAnotherSnapshotAreRead() throws IOException {
    Table table = partitioned(2);
    String id = Long.toString(table.currentSnapshot().snapshotId());
    Path head = head().toPath();
    Files.writeString(head, Files.readString(head).replace(":" + id, ":42"));
    assertThat(Tables.load(folder).currentSnapshot().snapshotId()).isEqualTo(42);

    assertBothRead(1);
  }

  @Test
  void keyMetadataOnAPlainFileAndTooLowACountOfDeletesDoNoHarm() {
    Table table = Tables.create(folder, SCHEMA, 2);
    List.of(1L, 2L, 3L).forEach(id -> append(table, id));
    DataFile data = Tables.dataFiles(table).get(0);
    table.newDelete().deleteFile(data).commit();
    table
        .newAppend()
        .appendFile(
            DataFiles.builder(table.spec())
                .copy(data)
                .withEncryptionKeyMetadata(ByteBuffer.allocate(4))
                .build())
        .commit();
    Writes.deleteKeys(table, null, "id", 1L, 2L);
    DeleteFile keys =
        SnapshotChanges.builderFor(table).build().addedDeleteFiles().iterator().next();
    DeleteFile miscounted =
        FileMetadata.deleteFileBuilder(table.spec())
            .ofEqualityDeletes(1)
            .withPath(keys.location())
            .withFileSizeInBytes(keys.fileSizeInBytes())
            .withRecordCount(1)
            .build();
    table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
    table.newRowDelta().addDeletes(miscounted).commit();
    assertThat(Scans.read(table)).containsExactly(List.of(3L, 1, "v", 3L));
  }

  @Test
  void aRelativePathStartsAtTheWorkingDirectory() {
    Table table = Tables.create(folder, SCHEMA, 2);
    append(table, 1);
    DataFile data = Tables.dataFiles(table).get(0);
    String relative = Path.of("").toAbsolutePath().relativize(Path.of(data.location())).toString();
    table
        .newOverwrite()
        .deleteFile(data)
        .addFile(DataFiles.builder(table.spec()).copy(data).withPath(relative).build())
        .commit();
    assertBothRead(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {"parquet", "avro"})
  void geometryAndUnknownAreReadAndKeepTheirTypes(String format) {
    Schema schema =
        new Schema(
            Types.NestedField.required(1, "id", Types.LongType.get()),
            Types.NestedField.optional(2, "shape", Types.GeometryType.crs84()),
            Types.NestedField.optional(3, "nothing", Types.UnknownType.get()));
    Table table =
        Tables.create(
            folder,
            schema,
            PartitionSpec.unpartitioned(),
            3,
            Map.of("write.format.default", format));
    String point = "0101000000000000000000f03f0000000000000040";
    Tables.append(
        table,
        List.of(
            GenericRecord.create(schema)
                .copy("id", 1L, "shape", ByteBuffer.wrap(HexFormat.of().parseHex(point)))));
    assertThat(
            Command.run("scan", table.location(), "--where", "shape IS NOT NULL", "--format", "csv")
                .lines())
        .containsExactly("id,shape,nothing", "1," + point + ",");
    assertThatThrownBy(
            () -> Job.ref(table).alter(List.of(Change.renameColumn(List.of("id"), "key"))))
        .hasMessageContaining("`shape` has the type geometry");
    assertThatThrownBy(Call.compact(table)::run).hasMessageContaining("only reads");
    Job.ref(table).alter(List.of(Change.property("team", "ice")));
    assertThat(Tables.load(folder).schema().sameSchema(schema)).isTrue();
  }

  @Test
  void typesAndDefaultsMayBeSpeltAsIcebergJavaReadsThem() throws IOException {
    Table table = Tables.create(folder, SCHEMA, 3);
    append(table, 1);
    table.updateSchema().addColumn("at", Types.TimestampType.withZone(), Literal.of(0L)).commit();
    edit(
        json -> {
          JsonNode fields = json.get("schemas").get(1).get("fields");
          ((ObjectNode) fields.get(2)).put("type", "STRING");
          ((ObjectNode) fields.get(4)).put("initial-default", "2020-01-01T10:00Z");
        });
    assertThat(Rows.read(Tables.load(folder))).hasSize(1);
    assertThat(Command.run("scan", table.location(), "--format", "csv").lines().get(1))
        .matches("1,1,v,1,2020-01-01.10:00:00.*");
  }

  @Test
  void aDefaultWithAZoneMayLieBefore1970() {
    Table table = Tables.create(folder, SCHEMA, 3);
    append(table, 1);
    table
        .updateSchema()
        .addColumn("at", Types.TimestampType.withZone(), Literal.of(-500_000L))
        .commit();
    Job.ref(table).alter(List.of(Change.renameColumn(List.of("val"), "text")));
    try (Job job =
        new Job(
            Job.plan(
                table,
                WritePlan.Engine.FLINK,
                Job.ref(table).load().columns().subList(0, 4),
                Map.of()))) {
      job.insert(Samples.row(2).toArray()).commit();
    }
    assertThat(Rows.read(table))
        .hasSize(2)
        .extracting(row -> row.get(4))
        .containsOnly(Rows.read(table).get(0).get(4));
    assertThat(
            Command.run("scan", table.location(), "--columns", "at", "--format", "csv")
                .lines()
                .subList(1, 3))
        .allMatch(time -> time.matches("1969-12-31.23:59:59.5.*"));
    assertThat(Tables.load(folder).schema().findField("at").writeDefault()).isEqualTo(-500_000L);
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

  @Test
  void aMetadataFileIsReadAsItsVersionAndNeverChanged() {
    Table table = Tables.create(folder, SCHEMA, 2);
    append(table, 1);
    TableHandle old = TableHandle.atPath(head().getPath(), Map.of());
    List<List<Object>> first = Rows.read(table);
    append(table, 2);

    Rows.assertSame(Scans.read(old), first);
    List<Runnable> changes =
        List.of(
            () -> Samples.append(old, List.of(Samples.row(3))),
            () -> old.alter(List.of(Change.property("a", "b"))),
            () -> Call.expire(old).with("older_than", System.currentTimeMillis() + 1).run());
    for (Runnable change : changes) {
      assertThatThrownBy(change::run).hasMessageContaining("can only be read");
    }
    assertBothRead(2);
  }
}
