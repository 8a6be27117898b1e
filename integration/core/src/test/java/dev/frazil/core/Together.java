package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.Rows;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Table;

/** Two tables of a catalog, to each of which every checkpoint adds one row. */
final class Together {
  private static final List<Field> COLUMNS =
      List.of(new Field("id", Type.of(Type.Kind.INT), false));
  private static final List<String> NAMES = List.of("a", "b");
  private static final int KILLED = 137;

  private final Map<String, String> properties;
  private final org.apache.iceberg.catalog.Catalog official;
  private final List<String> db;
  private int checkpoints;

  Together(
      Map<String, String> properties,
      org.apache.iceberg.catalog.Catalog official,
      List<String> db) {
    this.properties = properties;
    this.official = official;
    this.db = db;
  }

  private static WritePlan plan(Map<String, String> properties) {
    return WritePlan.dynamic(Catalog.of(properties), Map.of());
  }

  DynamicJob job() {
    return new DynamicJob(plan(properties));
  }

  /** Writes the rows of the next checkpoint, and returns its committable. */
  List<Bytes> prepare(DynamicJob job) {
    checkpoints++;
    NAMES.forEach(
        name -> job.write(db.get(0) + "." + name, COLUMNS, List.of(), Writer.INSERT, checkpoints));
    return job.prepare();
  }

  Table table(String name) {
    return official.loadTable(Samples.identifier(db, name));
  }

  /** How many rows Iceberg Java finds in each table. */
  List<Integer> counts() {
    return NAMES.stream().map(name -> Rows.read(table(name)).size()).toList();
  }

  void assertComplete() {
    assertThat(counts()).containsOnly(checkpoints);
  }

  /** Has a process commit a checkpoint, and ends that process at each of its steps in turn. */
  void killAtEveryStep() throws IOException {
    try (DynamicJob job = job()) {
      Path file = Files.write(Program.folder().resolve("committable"), prepare(job).get(0).array());
      List<Integer> seen = new ArrayList<>();
      for (int step = 1; seen.isEmpty() || seen.get(seen.size() - 1) < checkpoints; step++) {
        List<String> command =
            new ArrayList<>(List.of(Program.inJdk("java"), "-XX:TieredStopAtLevel=1"));
        command.add("-Dfrazil.library.path=" + System.getProperty("frazil.library.path"));
        command.addAll(
            List.of("-cp", System.getProperty("java.class.path"), Victim.class.getName()));
        command.addAll(List.of(file.toString(), Integer.toString(step)));
        properties.forEach((key, value) -> command.addAll(List.of(key, value)));
        Program victim = new Program(command);
        assertThat(victim.status()).as(victim.output()).isEqualTo(KILLED);
        List<Integer> counts = counts();
        assertThat(counts).as("after step %d", step).containsOnly(counts.get(0));
        seen.add(counts.get(0));
      }
      assertThat(seen).hasSizeGreaterThan(4);
      job.committer.commitPrepared(List.of(new Bytes(Files.readAllBytes(file))));
    }
    assertComplete();
  }

  /** Takes the file of a committable, the step at which to end, and the catalog's properties. */
  static final class Victim {
    private Victim() {}

    public static void main(String[] args) throws IOException {
      Map<String, String> properties = new HashMap<>();
      for (int at = 2; at < args.length; at += 2) {
        properties.put(args[at], args[at + 1]);
      }
      try (Committer committer =
          new Committer(WritePlan.dynamic(Catalog.of(properties), Map.of()), Map.of())) {
        FailPoints.exitAt(Integer.parseInt(args[1]));
        committer.commitPrepared(List.of(new Bytes(Files.readAllBytes(Path.of(args[0])))));
      }
    }
  }
}
