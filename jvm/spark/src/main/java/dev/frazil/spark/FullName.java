package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.Identifier;

/** The name of a table or procedure, completed from the session's current catalog and namespace. */
record FullName(String catalog, Identifier identifier) {
  static final String SESSION = "spark_catalog";

  static FullName of(List<String> parts) {
    var catalogs = SparkSession.active().sessionState().catalogManager();
    return of(parts, catalogs.currentCatalog().name(), catalogs.currentNamespace());
  }

  /** Completes a name from another catalog and namespace, as those of a view. */
  static FullName of(List<String> parts, String currentCatalog, String[] currentNamespace) {
    int last = parts.size() - 1;
    boolean isQualified =
        last > 0
            && (parts.get(0).equals(SESSION)
                || SessionOptions.all().containsKey("spark.sql.catalog." + parts.get(0)));
    String[] namespace =
        last == 0
            ? currentNamespace
            : parts.subList(isQualified ? 1 : 0, last).toArray(String[]::new);
    return new FullName(
        isQualified ? parts.get(0) : currentCatalog, Identifier.of(namespace, parts.get(last)));
  }

  /** Null if the catalog is not one of Frazil's. */
  FrazilCatalog ours() {
    return SparkSession.active().sessionState().catalogManager().catalog(catalog)
            instanceof FrazilCatalog ours
        ? ours
        : null;
  }

  /** The table or view of this name. It fails if the catalog is not one of Frazil's. */
  TableHandle handle() {
    if (ours() == null) {
      throw new FrazilException.InvalidArgument(
          "The catalog " + catalog + " is not one of Frazil's");
    }
    return ours().catalog().table(List.of(identifier.namespace()), identifier.name());
  }

  /** The catalog, the namespace and the name. */
  List<String> parts() {
    List<String> parts = new ArrayList<>(List.of(catalog));
    parts.addAll(List.of(identifier.namespace()));
    parts.add(identifier.name());
    return parts;
  }

  @Override
  public String toString() {
    return String.join(".", parts());
  }

  /** Whether a table of this name can only be an Iceberg table in a catalog of Frazil's. */
  boolean isOurTable() {
    return ours() instanceof FrazilSessionCatalog shared
        ? shared.holds(identifier)
        : ours() != null;
  }
}
