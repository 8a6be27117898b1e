package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * A table with the ids 1, 2 and 3, each from a snapshot of its own, and a session of its own. The
 * tag {@code first} has one row, and the branch {@code b} has two.
 */
final class ThreeRows {
  final SparkSession spark = Session.FOR_UPDATES.newSession();
  final String name = Session.newName();
  final String qualified = "frazil.db." + name;
  final Path location = Session.location(name);
  final Table table;
  final List<Snapshot> snapshots;

  ThreeRows() {
    SparkSession.setActiveSession(spark);
    table = Tables.create(location, new Schema(optional(1, "id", Types.IntegerType.get())), 2);
    for (int id = 1; id <= 3; id++) {
      append(id);
    }
    snapshots = Tables.snapshots(table);
    table.manageSnapshots().createTag("first", id(1)).createBranch("b", id(2)).commit();
  }

  /** Commits a row without Spark's knowledge. */
  void append(int id) {
    table.refresh();
    Tables.append(table, List.of(GenericRecord.create(table.schema()).copy("id", id)));
  }

  /** Of the snapshot that added that row. */
  long id(int row) {
    return snapshots.get(row - 1).snapshotId();
  }

  long time(int row) {
    return snapshots.get(row - 1).timestampMillis();
  }

  DataFrameReader format() {
    return spark.read().format("frazil");
  }

  /** Runs a statement in which {@code $t} is the table. */
  Dataset<Row> sql(String statement) {
    return spark.sql(statement.replace("$t", qualified));
  }

  /** The first column, sorted. Each call plans the frame anew. */
  static List<Integer> ids(Dataset<Row> rows) {
    return rows.select("*").collectAsList().stream().map(row -> row.getInt(0)).sorted().toList();
  }

  /** What Iceberg Java reads on a branch. */
  List<Integer> stored(String branch) {
    table.refresh();
    return Rows.read(table, branch).stream().map(row -> (Integer) row.get(0)).sorted().toList();
  }

  void close() {
    spark.catalog().clearCache();
    SparkSession.setActiveSession(SPARK);
  }
}
