package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FrazilException;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Snapshots and manifests, as Iceberg Java reads and continues them. */
class CommitTest {
  static final Schema IDS = new Schema(required(1, "id", Types.LongType.get()));

  @TempDir Path folder;

  @Test
  void totalsAddUpAndIdleCheckpointsMakeNoSnapshot() {
    PartitionSpec spec = PartitionSpec.builderFor(IDS).truncate("id", 10).build();
    Table table = Tables.create(folder, IDS, spec, 2, Map.of("write.summary.partition-limit", "1"));
    try (Job job =
        new Job(
            table,
            Map.of("snapshot-property.team", "ice", "snapshot-property.flink.job-id", "forged"))) {
      job.insert(1L).insert(2L).insert(13L).commit();
      job.commit();
      job.insert(4L).commit();
    }
    assertThat(Tables.snapshots(table))
        .extracting(Snapshot::operation)
        .containsExactly("append", "append");
    long bytes = Tables.dataFiles(table).stream().mapToLong(DataFile::fileSizeInBytes).sum();
    assertThat(table.currentSnapshot().summary())
        .containsEntry("added-records", "1")
        .containsEntry("total-records", "4")
        .containsEntry("total-data-files", "3")
        .containsEntry("total-files-size", Long.toString(bytes))
        .containsEntry("total-delete-files", "0")
        .containsEntry("changed-partition-count", "1")
        .containsKey("partitions.id_trunc=0")
        .containsEntry("team", "ice")
        .containsEntry("flink.job-id", "job")
        .containsEntry("flink.operator-id", "operator")
        .containsEntry("flink.max-committed-checkpoint-id", "3");
    assertThat(Tables.drain(table.newScan().filter(Expressions.equal("id", 13L)).planFiles()))
        .hasSize(1);
  }

  @Test
  void aBranchStartsFromMainAndKeepsItsRetention() {
    Table table = Tables.create(folder, IDS, 2);
    try (Job main = new Job(table);
        Job audit = new Job(table, Map.of("branch", "audit"))) {
      main.insert(1L).commit();
      audit.insert(2L).commit();
      table.refresh();
      table
          .manageSnapshots()
          .setMinSnapshotsToKeep("audit", 7)
          .createTag("v1", table.currentSnapshot().snapshotId())
          .commit();
      audit.insert(3L).commit();
    }
    Rows.assertSame(Rows.read(table), List.of(Rows.row(1L)));
    Rows.assertSame(Rows.read(table, "audit"), List.of(Rows.row(1L), Rows.row(2L), Rows.row(3L)));
    assertThat(table.refs().get("audit").minSnapshotsToKeep()).isEqualTo(7);
    assertThatThrownBy(() -> new Job(table, Map.of("branch", "v1"))).hasMessageContaining("tag");
  }

  /** A manifest's header alone takes several thousand bytes, and merging saves those. */
  @Test
  void oneMergeTakesAllSmallManifestsUnderASmallTargetSize() {
    Map<String, String> properties =
        Map.of(
            "commit.manifest.min-count-to-merge", "10",
            "commit.manifest.target-size-bytes", "20000");
    Table table =
        Tables.create(folder, ChangeStream.SCHEMA, PartitionSpec.unpartitioned(), 2, properties);
    try (Job job = new Job(table)) {
      for (long id = 0; id < 10; id++) {
        job.insert(id, 1, "new", 0L).commit();
      }
    }
    table.refresh();
    assertThat(table.currentSnapshot().dataManifests(table.io()))
        .extracting(manifest -> manifest.addedFilesCount() + manifest.existingFilesCount())
        .containsExactlyInAnyOrder(9, 1);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void manifestsStayFewAndKeepSequenceNumbersAndRowIds(int version) {
    PartitionSpec spec = PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket("id", 2).build();
    Table table =
        Tables.create(
            folder,
            ChangeStream.SCHEMA,
            spec,
            version,
            Map.of("commit.manifest.min-count-to-merge", "4"));
    ChangeStream stream = new ChangeStream(33, 40);
    Map<String, List<Object>> firstSeen = new HashMap<>();
    try (Job job = new Job(table)) {
      for (int commit = 0; commit < 14; commit++) {
        stream.next(15).forEach(change -> job.write(change.kind().code(), change.row().toArray()));
        job.commit();
        Rows.assertSame(Rows.read(table), stream.expected());
        assertThat(table.currentSnapshot().allManifests(table.io())).hasSizeLessThan(8);
        if (commit % 5 == 4) {
          table.rewriteManifests().clusterBy(file -> 0).commit();
        }
        for (DataFile file : Tables.dataFiles(table)) {
          List<Object> planInfo =
              Rows.row(
                  file.dataSequenceNumber(),
                  file.fileSequenceNumber(),
                  file.firstRowId(),
                  file.upperBounds());
          assertThat(firstSeen.computeIfAbsent(file.location(), path -> planInfo))
              .isEqualTo(planInfo);
        }
      }
    }
    if (version == 3) {
      long next = 0;
      for (DataFile file :
          Tables.dataFiles(table).stream()
              .sorted(Comparator.comparing(DataFile::firstRowId))
              .toList()) {
        assertThat(file.firstRowId()).isGreaterThanOrEqualTo(next);
        next = file.firstRowId() + file.recordCount();
      }
      assertThat(Tables.metadata(table).nextRowId()).isGreaterThanOrEqualTo(next);
    }
  }

  @Test
  void aTableUpgradedFromVersionOneCanBeContinued() throws IOException {
    Schema narrow = new Schema(required(1, "id", Types.IntegerType.get()));
    PartitionSpec spec = PartitionSpec.builderFor(narrow).identity("id").build();
    Table table =
        Tables.create(folder, narrow, spec, 1, Map.of("commit.manifest.min-count-to-merge", "2"));
    for (int id = 0; id < 2; id++) {
      Record record = GenericRecord.create(narrow).copy("id", id);
      DataWriter<Record> writer =
          Parquet.writeData(table.io().newOutputFile(folder + "/" + id + ".parquet"))
              .forTable(table)
              .withPartition(record)
              .createWriterFunc(GenericParquetWriter::create)
              .build();
      try (writer) {
        writer.write(record);
      }
      table.newFastAppend().appendFile(writer.toDataFile()).commit();
    }

    table.updateProperties().set("format-version", "3").commit();
    table.updateSchema().updateColumn("id", Types.LongType.get()).commit();
    try (Job job = new Job(table)) {
      job.insert(2L).commit();
    }
    Rows.assertSame(Rows.read(table), List.of(Rows.row(0L), Rows.row(1L), Rows.row(2L)));
    assertThat(table.currentSnapshot().allManifests(table.io())).hasSize(2);
    assertThat(Tables.dataFiles(table))
        .extracting(DataFile::firstRowId)
        .containsExactlyInAnyOrder(0L, 1L, 2L);
    assertThat(Tables.drain(table.newScan().filter(Expressions.equal("id", 1L)).planFiles()))
        .hasSize(1);
  }

  /** Record names, field names, ids and types, against the manifests of Iceberg Java. */
  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void manifestSchemasAreTheSpecs(int version) throws IOException {
    PartitionSpec spec = PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket("id", 2).build();
    Table table = Tables.create(folder, ChangeStream.SCHEMA, spec, version, Map.of());
    try (Job job = new Job(table)) {
      job.insert(1L, 0, "a", 0L).commit();
    }
    table.refresh();
    Snapshot ours = table.currentSnapshot();
    table.newAppend().appendFile(Tables.dataFiles(table).get(0)).commit();
    Snapshot theirs = table.currentSnapshot();
    assertThat(shape(ours.manifestListLocation())).isEqualTo(shape(theirs.manifestListLocation()));
    for (ManifestFile manifest : ours.allManifests(table.io())) {
      assertThat(shape(manifest.path()))
          .isEqualTo(shape(theirs.dataManifests(table.io()).get(0).path()));
    }
  }

  private static Set<String> shape(String location) throws IOException {
    try (var file = new DataFileReader<>(Path.of(location).toFile(), new GenericDatumReader<>())) {
      Set<String> fields = new TreeSet<>();
      describe(file.getSchema(), "", fields);
      return fields;
    }
  }

  private static void describe(org.apache.avro.Schema type, String path, Set<String> fields) {
    switch (type.getType()) {
      case RECORD ->
          type.getFields()
              .forEach(
                  f ->
                      describe(
                          f.schema(),
                          "%s/%s.%s#%s"
                              .formatted(
                                  path, type.getName(), f.name(), f.getObjectProp("field-id")),
                          fields));
      case UNION -> type.getTypes().forEach(branch -> describe(branch, path, fields));
      case ARRAY ->
          describe(
              type.getElementType(),
              path + "[" + type.getObjectProp("element-id") + type.getProp("logicalType") + "]",
              fields);
      default -> fields.add(path + ": " + type);
    }
  }

  @Test
  void aDamagedManifestListIsNamedAndNothingIsCommitted() throws IOException {
    Table table = Tables.create(folder, IDS, 2);
    try (Job job = new Job(table)) {
      job.insert(1L).commit();
      table.refresh();
      Path list = Path.of(table.currentSnapshot().manifestListLocation());
      byte[] bytes = Files.readAllBytes(list);
      Files.write(list, Arrays.copyOf(bytes, bytes.length - 20));
      assertThatThrownBy(() -> job.insert(2L).commit())
          .isInstanceOf(FrazilException.Corrupt.class)
          .hasMessageContaining(list.toString());
    }
    assertThat(Tables.snapshots(table)).hasSize(1);
  }
}
