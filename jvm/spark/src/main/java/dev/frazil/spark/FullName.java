package dev.frazil.spark;

import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.Identifier;

/** The name of a table or procedure, completed from the session's current catalog and namespace. */
record FullName(String catalog, Identifier identifier) {
  static final String SESSION = "spark_catalog";

  static FullName of(List<String> parts) {
    var catalogs = SparkSession.active().sessionState().catalogManager();
    int last = parts.size() - 1;
    boolean isQualified =
        last > 0
            && (parts.get(0).equals(SESSION)
                || SessionOptions.all().containsKey("spark.sql.catalog." + parts.get(0)));
    String[] namespace =
        last == 0
            ? catalogs.currentNamespace()
            : parts.subList(isQualified ? 1 : 0, last).toArray(String[]::new);
    return new FullName(
        isQualified ? parts.get(0) : catalogs.currentCatalog().name(),
        Identifier.of(namespace, parts.get(last)));
  }

  /** Null if the catalog is not one of Frazil's. */
  FrazilCatalog ours() {
    return SparkSession.active().sessionState().catalogManager().catalog(catalog)
            instanceof FrazilCatalog ours
        ? ours
        : null;
  }

  /** Whether a table of this name can only be an Iceberg table in a catalog of Frazil's. */
  boolean isOurTable() {
    return ours() instanceof FrazilSessionCatalog shared
        ? shared.holds(identifier)
        : ours() != null;
  }
}
