package dev.frazil.flink.table;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.factories.DynamicTableFactory;

/**
 * Finds a scan's options with its hints.
 *
 * <p>Flink 1.20 merges scans that differ only in their columns. It then asks for the source of one
 * of them again, and leaves out the hints. Each mention of a table in a statement has an identifier
 * object of its own, and the second request comes with that same object. So the options of the
 * first request are kept for as long as the planner keeps the object.
 */
final class ScanHints {
  private record Scan(WeakReference<ObjectIdentifier> identifier, Map<String, String> options) {}

  private static final List<Scan> SCANS = new ArrayList<>();

  private ScanHints() {}

  static synchronized Map<String, String> optionsOf(DynamicTableFactory.Context context) {
    SCANS.removeIf(scan -> scan.identifier().refersTo(null));
    for (Scan scan : SCANS) {
      if (scan.identifier().refersTo(context.getObjectIdentifier())) {
        return scan.options();
      }
    }
    Map<String, String> options = context.getCatalogTable().getOptions();
    SCANS.add(new Scan(new WeakReference<>(context.getObjectIdentifier()), options));
    return options;
  }
}
