package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.SlotRows;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Type.Kind;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** One writer of many tables. */
class DynamicTest {
  private static final Field ID = new Field("id", Type.of(Kind.INT), false);
  private static final Field VAL = new Field("val", Type.of(Kind.STRING), true);
  private static final List<Field> OLD = List.of(ID, VAL);
  private static final List<Field> NEW =
      List.of(
          new Field("id", Type.of(Kind.LONG), false),
          VAL,
          new Field("more", Type.of(Kind.STRING), true));

  @TempDir Path folder;

  private Table table(String name) {
    return Tables.load(folder.resolve("db").resolve(name));
  }

  @ParameterizedTest
  @CsvSource({"false, 10", "false, 60", "false, 110", "true, 10", "true, 60", "true, 110"})
  void anIdleTableIsForgottenAndOpenedAgain(boolean messages, int idleFlushes) {
    String[] options = {"upsert-enabled", "true", "upsert-mode", "index"};
    try (DynamicJob job =
        messages ? DynamicJob.ofMessages(folder, options) : new DynamicJob(folder, options)) {
      Consumer<String> upsert =
          value -> {
            if (messages) {
              job.event(
                  "{`id`:1}",
                  "{`source`:{`db`:`db`,`table`:`t`},`op`:`u`,`after`:{`id`:1,`val`:`"
                      + value
                      + "`}}");
            } else {
              job.write("db.t", OLD, Samples.KEY, Writer.INSERT, 1, value);
            }
            job.commit();
          };
      upsert.accept("old");
      IntStream.range(0, idleFlushes).forEach(each -> job.writer.flush());
      assertThat(job.writer.memory() == 0).isEqualTo(idleFlushes > 100);
      upsert.accept("new");
    }
    assertThat(Rows.read(table("t"))).singleElement().matches(row -> row.get(1).equals("new"));
  }

  @ParameterizedTest
  @CsvSource({"2, equality", "3, equality", "2, index", "3, index"})
  void aKeyKeepsOneRowWhenItsSchemaChangesWithinACheckpoint(String version, String mode) {
    try (DynamicJob job = new DynamicJob(folder, "format-version", version, "upsert-mode", mode)) {
      job.write("db.t", OLD, Samples.KEY, Writer.INSERT, 3, "before").commit();
      job.write("db.t", OLD, Samples.KEY, Writer.INSERT, 1, "a");
      job.write("db.t", NEW, Samples.KEY, Writer.UPDATE_AFTER, 1L, "b", "x");
      job.write("db.t", NEW, Samples.KEY, Writer.INSERT, 2L, "new", "y");
      job.write("db.t", OLD, Samples.KEY, Writer.UPDATE_AFTER, 2, "old again");
      job.write("db.t", NEW, Samples.KEY, Writer.DELETE, 3L, null, null).commit();
    }
    Rows.assertSame(
        Rows.read(table("t")), List.of(Rows.row(1L, "b", "x"), Rows.row(2L, "old again", null)));
    assertThat(Tables.metadata(table("t")).formatVersion()).hasToString(version);
    assertThat(Upkeep.records(Tables.deleteFiles(table("t")), FileContent.EQUALITY_DELETES) == 0)
        .isEqualTo(mode.equals("index"));
  }

  @ParameterizedTest
  @EnumSource(names = {"BEFORE_SWAP", "AFTER_SWAP"})
  void aCheckpointOfTwoSchemasAndTwoTablesThatIsHalfCommittedIsFinished(FailPoints.Point point) {
    List<Bytes> prepared;
    try (DynamicJob job = new DynamicJob(folder)) {
      for (String name : List.of("db.a", "db.b")) {
        job.write(name, OLD, List.of(), Writer.INSERT, 1, "old").commit();
        job.write(name, OLD, List.of(), Writer.INSERT, 2, "old");
      }
      List.of("db.a", "db.b")
          .forEach(name -> job.write(name, NEW, List.of(), Writer.INSERT, 3L, "new", "x"));
      prepared = job.prepare();
      FailPoints.arm(point, table("b").location(), 0, 1);
      assertThatThrownBy(() -> job.committer.commitPrepared(prepared))
          .hasMessageContaining("injected");
    }
    assertThat(Rows.read(table("a"))).hasSize(3);
    assertThat(Rows.read(table("b"))).hasSize(point == FailPoints.Point.BEFORE_SWAP ? 1 : 3);
    try (DynamicJob restored = new DynamicJob(folder)) {
      restored.committer.commitPrepared(prepared);
    }
    for (String name : List.of("a", "b")) {
      Rows.assertSame(
          Rows.read(table(name)),
          List.of(Rows.row(1L, "old", null), Rows.row(2L, "old", null), Rows.row(3L, "new", "x")));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void manyTablesShareOneBudget(String mode) {
    Random random = new Random(1);
    List<Map<Integer, List<Object>>> expected = new ArrayList<>();
    IntStream.range(0, 24).forEach(table -> expected.add(new HashMap<>()));
    try (DynamicJob job =
        new DynamicJob(
            folder, "memory-budget", "16mb", "upsert-enabled", "true", "upsert-mode", mode)) {
      for (int row = 0; row < 60_000; row++) {
        int table = random.nextInt(expected.size());
        int id = random.nextInt(2000);
        byte[] noise = new byte[150];
        random.nextBytes(noise);
        String val = HexFormat.of().formatHex(noise);
        job.write("db.t" + table, OLD, Samples.KEY, Writer.INSERT, id, val);
        expected.get(table).put(id, Rows.row(id, val));
      }
      job.commit();
      assertThat(job.writer.peakMemory()).isBetween(8L << 20, 14L << 20);
    }
    for (int table = 0; table < expected.size(); table += 5) {
      Rows.assertSame(Rows.read(table("t" + table)), expected.get(table).values());
    }
  }

  @Test
  void buffersThatBinaryRowsTakeAtAFlushStayWithinTheBudget() {
    List<Field> columns =
        IntStream.range(0, 100)
            .mapToObj(i -> new Field("c" + i, Type.of(Kind.LONG), true))
            .toList();
    List<Writer.Input> inputs = new ArrayList<>();
    try (DynamicJob job = new DynamicJob(folder, "memory-budget", "16mb")) {
      for (int shape = 0; shape < 100; shape++) {
        Writer.Input input = job.writer.addInput("db.t", null, columns, List.of(), List.of());
        inputs.add(input);
        List<SlotRows.Slot> slots = Collections.nCopies(columns.size(), SlotRows.Slot.WORD);
        SlotRows.Copier<byte[]> copier =
            (row, to, at) -> System.arraycopy(row, 0, to, at, row.length);
        byte[] zeros = new byte[(2 + columns.size()) * Long.BYTES];
        input.begin();
        new SlotRows<>(input, slots, List.of(), copier, 0).append(zeros, zeros.length);
        input.endRow(Writer.INSERT);
      }
      job.commit();
      assertThat(inputs.stream().mapToLong(input -> input.batch().allocated()).sum())
          .isLessThanOrEqualTo(2 << 20);
    }
    assertThat(Rows.read(table("t"))).hasSize(inputs.size());
  }

  @Test
  void aNewBranchDoesNotTakeMainsProofForItsOwn() {
    try (DynamicJob job = new DynamicJob(folder)) {
      Writer.Input staging =
          job.writer.addInput("db.t", "staging", List.of(ID), List.of(), List.of());
      staging.begin();
      Values.append(staging.column(0), ID.type(), 2);
      staging.endRow(Writer.INSERT);
      List<Bytes> prepared = job.write("db.t", List.of(ID), List.of(), Writer.INSERT, 1).prepare();
      job.committer.commitPrepared(prepared);
      job.committer.commitPrepared(prepared);
    }
    assertThat(Rows.read(table("t"))).containsExactly(Rows.row(1));
    assertThat(Rows.read(table("t"), "staging"))
        .containsExactlyInAnyOrder(Rows.row(1), Rows.row(2));
  }

  @Test
  void mistakesAreRefused() {
    Map<String, Consumer<DynamicJob>> mistakes =
        Map.of(
            "needs a namespace",
            job -> job.write("t", OLD, List.of(), Writer.INSERT, 1, "a"),
            "disagree on the key",
            job ->
                job.write("db.k", OLD, Samples.KEY, Writer.INSERT, 1, "a")
                    .write("db.k", OLD, List.of("val"), Writer.INSERT, 1, "a"),
            "cannot write to db.l: the column `val` cannot take int",
            job ->
                job.write("db.l", OLD, List.of(), Writer.INSERT, 1, "a")
                    .write(
                        "db.l",
                        List.of(new Field("val", ID.type(), true)),
                        List.of(),
                        Writer.INSERT,
                        1)
                    .prepare(),
            "no partition transform `week`",
            job -> job.writer.addInput("db.p", null, OLD, List.of(), List.of("week(id)")));
    mistakes.forEach(
        (message, mistake) -> {
          try (DynamicJob job = new DynamicJob(folder)) {
            assertThatThrownBy(() -> mistake.accept(job)).hasMessageContaining(message);
          }
        });
    assertThatThrownBy(
            () ->
                DynamicJob.ofMessages(
                    folder, "message.format", "debezium-json", "debezium.key", "id"))
        .hasMessageContaining("did you mean `debezium.keys`");
    assertThatThrownBy(() -> new DynamicJob(folder, "dirty.policy", "table"))
        .hasMessageContaining("needs a `dirty.table`");
    try (DynamicJob job = new DynamicJob(folder, "schema-sync", "none")) {
      assertThatThrownBy(() -> job.write("db.missing", OLD, List.of(), Writer.INSERT, 1, "a"))
          .isInstanceOf(FrazilException.NoSuchTable.class);
    }
  }
}
