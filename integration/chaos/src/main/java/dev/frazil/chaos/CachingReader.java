package dev.frazil.chaos;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.BaseDeleteLoader;
import org.apache.iceberg.data.DeleteLoader;
import org.apache.iceberg.data.GenericDeleteFilter;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.types.TypeUtil;

/**
 * Iceberg Java's planner and delete filter, with each file decoded once. Its own reader opens every
 * equality delete file for every data file, and would fall behind the job.
 */
final class CachingReader {
  private final Map<String, Object> files = new ConcurrentHashMap<>();
  private final Table table;
  private final Schema schema;

  CachingReader(Table table) {
    this.table = table;
    schema = TypeUtil.join(table.schema(), new Schema(MetadataColumns.ROW_POSITION));
  }

  List<List<Object>> read(long snapshotId) {
    List<List<Object>> rows = new ArrayList<>();
    for (FileScanTask task : Tables.drain(table.newScan().useSnapshot(snapshotId).planFiles())) {
      List<Record> stored =
          cached(task.file().location(), () -> Rows.stored(table, task.file(), schema));
      Rows.of(Tables.drain(new Filter(task).filter(CloseableIterable.withNoopClose(stored))))
          .forEach(row -> rows.add(row.subList(0, row.size() - 1)));
    }
    return rows;
  }

  @SuppressWarnings("unchecked")
  private <V> V cached(String location, Supplier<V> load) {
    return (V) files.computeIfAbsent(location, key -> load.get());
  }

  private final class Filter extends GenericDeleteFilter {
    Filter(FileScanTask task) {
      super(table.io(), task, table.schema(), schema);
    }

    @Override
    protected DeleteLoader newDeleteLoader() {
      return new BaseDeleteLoader(this::loadInputFile) {
        @Override
        protected boolean canCache(long size) {
          return true;
        }

        @Override
        protected <V> V getOrLoad(String location, Supplier<V> load, long size) {
          return cached(location, load);
        }
      };
    }
  }
}
