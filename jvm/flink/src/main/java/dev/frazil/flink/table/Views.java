package dev.frazil.flink.table;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.ViewDefinition;
import dev.frazil.flink.row.FlinkTypes;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.catalog.CatalogView;
import org.apache.flink.table.catalog.ResolvedCatalogView;

/** Maps view definitions between Flink and Iceberg. */
final class Views {
  static final String DIALECT = "flink";

  private Views() {}

  /** The expanded query names all its tables in full. */
  static ViewDefinition toIceberg(ResolvedCatalogView view, List<String> namespace) {
    Map<String, String> properties = new HashMap<>(view.getOptions());
    if (view.getComment() != null && !view.getComment().isEmpty()) {
      properties.put("comment", view.getComment());
    }
    return new ViewDefinition(
        FlinkTypes.fields(FlinkTypes.rowType(view.getResolvedSchema())),
        view.getExpandedQuery(),
        DIALECT,
        null,
        namespace,
        properties,
        null);
  }

  /**
   * Flink looks for a query's tables beside its view. So it cannot read another engine's view that
   * was made with a different namespace as the current one.
   */
  static CatalogView toFlink(
      ViewDefinition view, String catalog, List<String> namespace, String name) {
    boolean isBeside =
        (view.defaultCatalog() == null || view.defaultCatalog().equals(catalog))
            && (view.defaultNamespace().isEmpty() || view.defaultNamespace().equals(namespace));
    if (!isBeside) {
      throw new FrazilException.Unsupported(
          "The view %s looks for its tables in the namespace %s of the catalog %s, and Flink would look beside the view"
              .formatted(
                  name,
                  view.defaultNamespace(),
                  view.defaultCatalog() == null ? catalog : view.defaultCatalog()));
    }
    Map<String, String> options = new HashMap<>(view.properties());
    String comment = options.remove("comment");
    return CatalogView.of(
        Definitions.schema(
            new TableDefinition(view.columns(), List.of(), List.of(), Map.of(), null)),
        comment,
        view.sql(),
        view.sql(),
        options);
  }
}
