package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.spark.row.SparkTypes;
import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.TableIdentifier;
import org.apache.spark.sql.catalyst.catalog.CatalogStorageFormat;
import org.apache.spark.sql.catalyst.catalog.CatalogTable;
import org.apache.spark.sql.catalyst.catalog.CatalogTablePartition;
import org.apache.spark.sql.catalyst.catalog.CatalogTableType;
import org.apache.spark.sql.catalyst.catalog.CatalogUtils;
import org.apache.spark.sql.catalyst.catalog.SessionCatalog;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.Transform;
import scala.Option;

/** A table of Parquet files in Spark's own catalog, whose files an Iceberg table is to take. */
record SourceTable(CatalogTable table) {

  static SessionCatalog catalog() {
    return SparkSession.active().sessionState().catalog();
  }

  static SourceTable named(String name) {
    List<String> parts = FrazilProvider.parts(name);
    parts =
        parts.subList(
            parts.size() > 1 && parts.get(0).equalsIgnoreCase(FullName.SESSION) ? 1 : 0,
            parts.size());
    if (parts.size() > 2) {
      throw new FrazilException.InvalidArgument(
          "The source " + name + " is not a table of " + FullName.SESSION);
    }
    return of(
        new TableIdentifier(
            parts.get(parts.size() - 1), Option.apply(parts.size() == 2 ? parts.get(0) : null)));
  }

  static SourceTable of(TableIdentifier name) {
    try {
      return new SourceTable(catalog().getTableMetadata(name));
    } catch (AnalysisException e) {
      throw new FrazilException.NoSuchTable(
          "The source " + name + " does not exist in " + FullName.SESSION);
    }
  }

  static void requireParquet(String format, Object source) {
    if (!format.toLowerCase(Locale.ROOT).contains("parquet")) {
      throw new FrazilException.Unsupported(
          "Only Parquet files can be added, and %s has the format %s".formatted(source, format));
    }
  }

  /** Makes it managed or external. The arguments of the class differ between Spark's lines. */
  void setType(CatalogTableType type) {
    if (type.equals(table.tableType())) {
      return;
    }
    Object[] arguments =
        IntStream.range(0, table.productArity())
            .mapToObj(table::productElement)
            .map(argument -> argument instanceof CatalogTableType ? type : argument)
            .toArray();
    try {
      Constructor<?> constructor =
          Arrays.stream(CatalogTable.class.getConstructors())
              .filter(candidate -> candidate.getParameterCount() == arguments.length)
              .findAny()
              .orElseThrow();
      catalog().alterTable((CatalogTable) constructor.newInstance(arguments));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Frazil's imports do not fit this Spark", e);
    }
  }

  String location() {
    return location(table.storage());
  }

  private String location(CatalogStorageFormat storage) {
    String provider = table.provider().getOrElse(() -> "view");
    requireParquet(
        provider.equalsIgnoreCase("hive") ? storage.serde().getOrElse(() -> provider) : provider,
        table.identifier());
    return CatalogUtils.URIToString(storage.locationUri().get());
  }

  Transform[] partitioning() {
    if (table.bucketSpec().isDefined()) {
      throw new FrazilException.Unsupported(
          table.identifier() + " has Spark's buckets, which differ from Iceberg's");
    }
    return columns().stream()
        .map(name -> Expressions.identity(SparkTypes.quote(List.of(name))))
        .toArray(Transform[]::new);
  }

  private List<String> columns() {
    return Line.toJava(table.partitionColumnNames());
  }

  /** Those that still apply to the Iceberg table. */
  Map<String, String> properties() {
    Map<String, String> properties = new HashMap<>(Line.toJava(table.properties()));
    properties.keySet().removeAll(List.of("path", "transient_lastDdlTime", "serialization.format"));
    return properties;
  }

  /**
   * Its folders, in the core's terms. The core finds the partitions that the catalog does not list.
   */
  List<Map<String, Object>> folders() {
    if (columns().isEmpty()) {
      return List.of(Map.of("location", location(), "partition", List.of()));
    } else if (!table.tracksPartitionsInCatalog()) {
      return List.of(Map.of("location", location()));
    }
    List<Map<String, Object>> folders = new ArrayList<>();
    for (CatalogTablePartition partition :
        Line.toJava(catalog().listPartitions(table.identifier(), Option.empty()))) {
      List<List<String>> values =
          columns().stream().map(name -> List.of(name, partition.spec().apply(name))).toList();
      folders.add(Map.of("location", location(partition.storage()), "partition", values));
    }
    return folders;
  }
}
