package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.Vector;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.Rows;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.Table;

/** Reads through the bridge, into the values that {@link Rows} gives. */
final class Scans {
  final List<List<Object>> rows = new ArrayList<>();
  long bytesRead;

  static ScanPlan plan(Table table, Map<String, String> options, Filter filter, String... columns) {
    TableHandle ref = Job.ref(table);
    ScanPlan.PlanInfo all =
        new ScanPlan(ref, new ScanPlan.Request(WritePlan.Engine.FLINK, options)).planInfo();
    List<Field> known =
        Stream.concat(all.columns().stream(), all.metadataColumns().stream()).toList();
    List<Field> chosen =
        Stream.of(columns)
            .flatMap(name -> known.stream().filter(f -> f.name().equals(name)))
            .toList();
    return new ScanPlan(
        ref,
        new ScanPlan.Request(
            WritePlan.Engine.FLINK,
            options,
            columns.length == 0 ? null : chosen,
            filter,
            List.of(),
            -1));
  }

  static Scans read(ScanPlan plan, int parallelism) {
    Scans scans = new Scans();
    plan.batch(Filter.UNKNOWN, parallelism)
        .splits()
        .forEach(split -> scans.read(plan, split, 0, 0, Integer.MAX_VALUE));
    return scans;
  }

  static List<List<Object>> read(Table table) {
    return read(Job.ref(table));
  }

  static List<List<Object>> read(TableHandle table) {
    return read(new ScanPlan(table, new ScanPlan.Request(WritePlan.Engine.FLINK, Map.of())), 1)
        .rows;
  }

  /** Reads at most {@code limit} rows. Returns where to resume, or null at the end. */
  long[] read(ScanPlan plan, ScanPlan.Split split, int file, long from, int limit) {
    try (Reader reader = new Reader(plan, split.bytes(), file, from, false)) {
      int left = limit;
      for (int count = reader.next(); count > 0; count = reader.next()) {
        for (int row = 0; row < count; row++) {
          Object[] values = new Object[plan.planInfo().columns().size()];
          for (int column = 0; column < values.length; column++) {
            values[column] = value(reader.column(column), row);
          }
          rows.add(Rows.row(values));
          if (--left == 0) {
            return new long[] {reader.file(), reader.position(row) + 1};
          }
        }
      }
      bytesRead += reader.bytesRead();
      return null;
    }
  }

  /** The types that these tests use. The engines' tests cover the rest. */
  private static Object value(Vector vector, int row) {
    if (vector.isNull(row)) {
      return null;
    }
    return switch (vector.type().kind()) {
      case INT -> vector.getInt(row);
      case LONG -> vector.getLong(row);
      case STRING -> new String(vector.getBytes(row), UTF_8);
      default -> throw new IllegalArgumentException(vector.type().toString());
    };
  }
}
