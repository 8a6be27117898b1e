package dev.frazil.flink.source;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.utils.ProjectedRowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * The table of a lookup join. Each task holds one snapshot's rows on its heap, and renews them at
 * an interval.
 */
public final class TableLookup extends LookupFunction {
  private static final long serialVersionUID = 1L;

  /** What a row and its key take beside their bytes. */
  private static final int OVERHEAD = 300;

  private final TableHandle table;
  private final RowType rowType;
  private final Map<String, String> options;
  private final Filter filter;
  private final int[] keyFields;
  private final long intervalNanos;
  private final long budget;
  private transient RowDataSerializer keys;
  private transient Map<BinaryRowData, List<RowData>> rows;
  private transient long bytes;
  private transient long snapshot;
  private transient long checkedAt;

  /** Checks the read against its table. */
  public TableLookup(
      TableHandle table,
      RowType rowType,
      Map<String, String> options,
      Filter filter,
      int[][] keyPaths) {
    if (Arrays.stream(keyPaths).anyMatch(path -> path.length > 1)) {
      throw new FrazilException.Unsupported(
          "A lookup in " + table + " cannot be by a nested field");
    }
    this.table = table;
    this.rowType = rowType;
    this.options = new HashMap<>(options);
    this.filter = filter;
    keyFields = Arrays.stream(keyPaths).mapToInt(path -> path[0]).toArray();
    ScanPlan plan = plan();
    intervalNanos =
        TableSource.interval(plan, "lookup.full-cache.periodic-reload.interval").toNanos();
    budget = plan.number("memory-budget", 0);
    // The other options are copies of the table's properties, which may be unset while the job
    // runs.
    this.options.keySet().removeIf(key -> !key.equals("schema.name-mapping.default"));
    this.options.putAll(plan.planInfo().options());
  }

  private ScanPlan plan() {
    return new ScanPlan(
        table,
        new ScanPlan.Request(
            WritePlan.Engine.FLINK, options, FlinkTypes.fields(rowType), filter, List.of(), -1));
  }

  @Override
  public void open(FunctionContext context) {
    keys =
        new RowDataSerializer(
            Arrays.stream(keyFields)
                .mapToObj(at -> rowType.getTypeAt(at).copy(true))
                .toArray(LogicalType[]::new));
    renew();
  }

  private void renew() {
    ScanPlan plan = plan();
    if (rows == null || plan.planInfo().snapshotId() != snapshot) {
      snapshot = plan.planInfo().snapshotId();
      rows = new HashMap<>();
      bytes = 0;
      RowDataSerializer serializer = new RowDataSerializer(rowType);
      ProjectedRowData key = ProjectedRowData.from(keyFields);
      LocalRead.forEach(
          plan, row -> keep(keys.toBinaryRow(key.replaceRow(row)), serializer.toBinaryRow(row)));
    }
    checkedAt = System.nanoTime();
  }

  private void keep(BinaryRowData key, BinaryRowData row) {
    if (key.anyNull()) {
      return;
    }
    bytes += OVERHEAD + key.getSizeInBytes() + row.getSizeInBytes();
    if (bytes > budget) {
      throw new FrazilException.InvalidArgument(
          "The rows of "
              + table
              + " do not fit the `memory-budget` of a lookup join. Raise it and the heap, or use a regular join");
    }
    rows.computeIfAbsent(key.copy(), first -> new ArrayList<>(1)).add(row.copy());
  }

  @Override
  public Collection<RowData> lookup(RowData key) {
    if (System.nanoTime() - checkedAt > intervalNanos) {
      renew();
    }
    return rows.getOrDefault(keys.toBinaryRow(key), List.of());
  }

  @Override
  public void close() {
    Reader.releaseCaches();
  }
}
