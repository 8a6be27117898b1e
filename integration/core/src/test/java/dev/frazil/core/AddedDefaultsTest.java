package dev.frazil.core;

import static dev.frazil.core.DebeziumTest.event;
import static dev.frazil.core.DebeziumTest.named;
import static dev.frazil.core.DebeziumTest.types;
import static dev.frazil.core.DebeziumTest.withSchema;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import dev.frazil.servers.Command;
import java.io.File;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The old rows of a column that Debezium's events add with a default. A backtick stands for a
 * double quote.
 */
class AddedDefaultsTest {
  private static final String ID = "{`type`:`int32`,`field`:`id`}";
  private static final String ID_AND_DEFAULT =
      ID + ",{`type`:`string`,`optional`:true,`field`:`v`,`default`:`old`}";

  @TempDir Path folder;

  private Table table(String name) {
    return Tables.load(folder.resolve("public").resolve(name));
  }

  /**
   * Each of {@link DebeziumTest#types} that is primitive is added with its value as the default.
   */
  @ParameterizedTest
  @ValueSource(strings = {"2", "3"})
  void aColumnThatIsAddedWithADefaultShowsItInOldRows(String version) {
    String id = "{`type`:`int32`,`field`:`id`}";
    StringBuilder fields = new StringBuilder(id);
    List<Object> defaults = new ArrayList<>();
    for (Arguments type : types().toList()) {
      Object[] it = type.get();
      if (!it[2].toString().matches(".*(<|_ns).*")) {
        fields.append(
            ",{%s,`optional`:true,`field`:`c%d`,`default`:%s}"
                .formatted(it[0], defaults.size(), it[1]));
        defaults.add(it[3]);
      }
    }
    // Debezium 3.6 has these numbers for the default `infinity`.
    fields.append(
        ",{%s,`optional`:true,`field`:`day`,`default`:169560311},{%s,`optional`:true,`field`:`time`,`default`:-9223372036853775810}"
            .formatted(named("int32", "time.Date"), named("int64", "time.MicroTimestamp")));
    defaults.add(LocalDate.parse("+294247-01-10"));
    defaults.add(LocalDateTime.parse("+294247-01-10T04:00:25.200"));
    fields.append(
        ",{%s,`optional`:true,`field`:`now`,`default`:0}"
            .formatted(named("int64", "time.MicroTimestamp")));
    defaults.add(null);
    IntFunction<String> old = key -> withSchema(id, event("t", "c", "{`id`:" + key + "}"));
    try (DynamicJob job = DynamicJob.ofMessages(folder, "format-version", version);
        DynamicJob slow = DynamicJob.ofMessages(folder)) {
      job.event("{`id`:1}", old.apply(1)).commit();
      table("t").updateProperties().set("write.metadata.metrics.default", "none").commit();
      List<Bytes> late = slow.event("{`id`:2}", old.apply(2)).prepare();
      job.event("{`id`:9}", withSchema(fields.toString(), event("t", "c", "{`id`:9,`c0`:false}")));
      job.event("{`id`:3}", old.apply(3)).commit();
      slow.committer.commitPrepared(late);
    }
    List<List<Object>> rows = new ArrayList<>(Rows.read(table("t")));
    rows.sort(Comparator.comparing(row -> (Integer) row.get(0)));
    assertThat(defaults).hasSizeGreaterThan(15);
    assertThat(rows.remove(3).get(1)).isEqualTo(false);
    assertThat(rows)
        .hasSize(3)
        .allSatisfy(row -> assertThat(row.subList(1, row.size())).isEqualTo(defaults));
    assertThat(table("t").properties()).doesNotContainKey("frazil.unfilled.main");
  }

  @ParameterizedTest
  @CsvSource({
    "postgresql, true, w, new",
    "postgresql, true, , ",
    "sqlserver, true, w, ",
    "sqlserver, false, w, new"
  })
  void oldRowsGetNoDefaultThatTheSourceDidNotGiveThem(
      String database, boolean optional, String kept, String expected) {
    String id = "{`type`:`int32`,`field`:`id`}";
    String old = id + ",{`type`:`string`,`optional`:true,`field`:`w`}";
    String added = ",{`type`:`string`,`optional`:" + optional + ",`field`:`v`,`default`:`new`}";
    String source =
        "{`type`:`struct`,`field`:`source`,`name`:`io.debezium.connector."
            + database
            + ".Source`},";
    try (DynamicJob job = DynamicJob.ofMessages(folder, "format-version", "3")) {
      job.event("{`id`:1}", withSchema(old, event("t", "c", "{`id`:1,`w`:`paid`}"))).commit();
      String next =
          withSchema((kept == null ? id : old) + added, event("t", "c", "{`id`:2,`v`:`x`}"));
      job.event("{`id`:2}", next.replaceFirst("`fields`:\\[", "$0" + source)).commit();
    }
    assertThat(Rows.read(table("t")))
        .containsExactlyInAnyOrder(Rows.row(1, "paid", expected), Rows.row(2, null, "x"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"2", "3"})
  void anUpdateThatIsMergedAfterAColumnWasAddedGetsItsDefault(String version) {
    String old = "{`type`:`int32`,`field`:`id`},{`type`:`string`,`field`:`body`}";
    String more = old + ",{`type`:`string`,`field`:`v`,`default`:`old`}";
    String update = "{`id`:1,`body`:`__debezium_unavailable_value`}";
    try (DynamicJob job = DynamicJob.ofMessages(folder, "format-version", version)) {
      job.event("{`id`:1}", withSchema(old, event("t", "c", "{`id`:1,`body`:`a`}"))).commit();
      job.event("{`id`:1}", withSchema(old, event("t", "u", update)));
      job.event("{`id`:2}", withSchema(more, event("t", "c", "{`id`:2,`body`:`b`,`v`:`new`}")))
          .commit();
    }
    assertThat(Rows.read(table("t")))
        .containsExactlyInAnyOrder(Rows.row(1, "a", "old"), Rows.row(2, "b", "new"));
  }

  @Test
  void untilItsFilesAreRewrittenADefaultIsReadFromTheProperties() {
    String id = "{`type`:`int32`,`field`:`id`}";
    String more = id + ",{`type`:`string`,`field`:`v`,`default`:`old`}";
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      job.event("{`id`:1}", withSchema(id, event("t", "c", "{`id`:1}"))).commit();
      job.event("{`id`:2}", withSchema(more, event("t", "c", "{`id`:2,`v`:`new`}"))).prepare();
    }
    String location = table("t").location();
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row(1, null));
    assertThat(Scans.read(TableHandle.atPath(location, Map.of())))
        .containsExactly(Rows.row(1, "old"));
    assertThat(Command.run(Map.of(), "maintain", location).code()).isZero();
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row(1, "old"));
    assertThat(Tables.snapshots(table("t")))
        .anyMatch(it -> it.operation().equals("overwrite") && it.parentId() != null);
  }

  /**
   * Leaves a table in which 1 is an old row, 2 has a null of its own, and Iceberg Java has
   * compacted both before the default was filled in.
   */
  private void compactBeforeTheFill(DynamicJob job) {
    job.event("{`id`:1}", withSchema(ID, event("t", "c", "{`id`:1}"))).commit();
    job.event("{`id`:2}", withSchema(ID_AND_DEFAULT, event("t", "c", "{`id`:2,`v`:null}")));
    List<Bytes> prepared = job.prepare();
    // The fill fails for want of the old file, as if the job had stopped before it.
    Table table = table("t");
    File old =
        new File(
            Tables.dataFiles(table, table.currentSnapshot())
                .get(0)
                .location()
                .replace("file:", ""));
    File aside = new File(old + ".aside");
    assertThat(old.renameTo(aside)).isTrue();
    job.committer.commitPrepared(prepared);
    assertThat(aside.renameTo(old)).isTrue();
    Writes.compact(table("t"));
    assertThat(Rows.read(table("t"))).hasSize(2).allMatch(row -> row.contains(null));
  }

  @ParameterizedTest
  @CsvSource({"index, true", "equality, true", "equality, false"})
  void aDefaultSurvivesAnotherEnginesCompaction(String mode, boolean hasIdentifierFields) {
    try (DynamicJob job = DynamicJob.ofMessages(folder, "upsert-mode", mode)) {
      compactBeforeTheFill(job);
      if (!hasIdentifierFields) {
        table("t").updateSchema().setIdentifierFields().commit();
      }
      Writes.compact(table("t"));
      String third = withSchema(ID_AND_DEFAULT, event("t", "c", "{`id`:3,`v`:null}"));
      job.event("{`id`:3}", third).commit();
    }
    assertThat(Rows.read(table("t")))
        .containsExactlyInAnyOrder(Rows.row(1, "old"), Rows.row(2, null), Rows.row(3, null));
    assertThat(table("t").properties()).doesNotContainKey("frazil.unfilled.main");
  }

  @Test
  void aNullThatAnotherEngineInsertsBesideItsCompactionStays() {
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      compactBeforeTheFill(job);
      Tables.append(table("t"), List.of(GenericRecord.create(table("t").schema()).copy("id", 7)));
      job.event("{`id`:3}", withSchema(ID_AND_DEFAULT, event("t", "c", "{`id`:3,`v`:`x`}")))
          .commit();
    }
    assertThat(Rows.read(table("t")))
        .containsExactlyInAnyOrder(
            Rows.row(1, "old"), Rows.row(2, null), Rows.row(3, "x"), Rows.row(7, null));
  }

  @ParameterizedTest
  @ValueSource(strings = {"counts", "none"})
  void aDefaultThatCannotBePutBackStopsTheJob(String metrics) {
    try (DynamicJob job = DynamicJob.ofMessages(folder)) {
      compactBeforeTheFill(job);
      table("t").updateProperties().set("write.metadata.metrics.default", metrics).commit();
      Writes.compact(table("t"));
      table("t").expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
      List<Bytes> next =
          job.event("{`id`:3}", withSchema(ID_AND_DEFAULT, event("t", "c", "{`id`:3}"))).prepare();
      assertThatThrownBy(() -> job.committer.commitPrepared(next))
          .hasMessageContaining("Unset the table property `frazil.unfilled.main`");
      table("t").updateProperties().remove("frazil.unfilled.main").commit();
      job.committer.commitPrepared(next);
    }
    assertThat(Rows.read(table("t"))).hasSize(3);
  }
}
