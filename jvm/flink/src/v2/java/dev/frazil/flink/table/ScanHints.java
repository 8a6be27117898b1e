package dev.frazil.flink.table;

import java.util.Map;
import org.apache.flink.table.factories.DynamicTableFactory;

/** Finds a scan's options with its hints, which Flink 2 always passes on. */
final class ScanHints {
  private ScanHints() {}

  static Map<String, String> optionsOf(DynamicTableFactory.Context context) {
    return context.getCatalogTable().getOptions();
  }
}
