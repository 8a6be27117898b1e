package dev.frazil.core;

import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.PositionDeletes;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Table;
import org.junit.jupiter.params.provider.Arguments;

/**
 * A keyed table that gets a change stream and deletes by others, and the rows that it must hold.
 */
final class Upserts {
  static final PartitionSpec NONE = PartitionSpec.unpartitioned();
  static final PartitionSpec BY_KEY =
      PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket("id", 3).build();

  /** Rows move between these partitions, so equality deletes reach the whole table. */
  static final PartitionSpec BY_PART =
      PartitionSpec.builderFor(ChangeStream.SCHEMA).identity("part").build();

  final Table table;
  private final TableHandle ref;
  private final ChangeStream changes;
  private final Random random;
  private final Set<List<Object>> deleted = new HashSet<>();

  Upserts(Path folder, PartitionSpec spec, int version) {
    this(Tables.create(folder, ChangeStream.SCHEMA, spec, version, Map.of()), version);
  }

  Upserts(Table table, long seed) {
    this(table, Job.ref(table), seed);
  }

  Upserts(Table table, TableHandle ref, long seed) {
    this.ref = ref;
    this.table = table;
    changes = new ChangeStream(seed, 200);
    random = new Random(seed);
  }

  /** Commits with Frazil's writer. */
  Upserts commit(int commits) {
    try (Job job = new Job(ref, Map.of())) {
      for (int i = 0; i < commits; i++) {
        job.write(changes.next(40)).commit();
      }
    }
    return this;
  }

  /** Has Iceberg Java delete a tenth of the rows by position. */
  Upserts deleteSome() {
    List<List<Object>> rows = expected().stream().filter(row -> random.nextInt(10) == 0).toList();
    PositionDeletes.commit(table, rows.stream().map(row -> (Long) row.get(0)).toList());
    deleted.addAll(rows);
    return this;
  }

  List<List<Object>> expected() {
    return changes.expected().stream().filter(row -> !deleted.contains(row)).toList();
  }

  void check() {
    Rows.assertSame(Rows.read(table), expected());
    Rows.assertSame(Scans.read(ref), expected());
    Upkeep.assertSound(table);
  }

  static Stream<Arguments> layouts() {
    if (!SlowRows.ARE_INCLUDED) {
      return Stream.of(Arguments.of(2, NONE), Arguments.of(3, BY_PART));
    }
    return Stream.of(2, 3)
        .flatMap(
            version -> Stream.of(NONE, BY_KEY, BY_PART).map(spec -> Arguments.of(version, spec)));
  }
}
