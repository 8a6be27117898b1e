package dev.frazil.spark;

import dev.frazil.bridge.ViewDefinition;
import dev.frazil.spark.row.SparkTypes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.TableIdentifier;
import org.apache.spark.sql.catalyst.analysis.UnresolvedNamespace;
import org.apache.spark.sql.catalyst.plans.logical.DescribeRelation;
import org.apache.spark.sql.catalyst.plans.logical.LocalRelation;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ShowCreateTable;
import org.apache.spark.sql.catalyst.plans.logical.ShowTableProperties;
import org.apache.spark.sql.catalyst.plans.logical.ShowViews;
import org.apache.spark.sql.catalyst.util.QuotingUtils;
import org.apache.spark.sql.catalyst.util.StringUtils;

/** The results of the statements that show Iceberg views, in the official connector's layout. */
final class ViewReports {
  static final Set<String> STATEMENTS =
      Set.of("DescribeRelation", "ShowCreateTable", "ShowTableProperties", "ShowColumns");

  /**
   * The properties that name the engine which created a view, and the one which last changed it.
   */
  static final List<String> ENGINE_KEYS = List.of("create_engine_version", "engine_version");

  private ViewReports() {}

  private static LogicalPlan result(LogicalPlan statement, Stream<Row> rows) {
    return LocalRelation.fromExternalRows(statement.output(), Line.toScala(rows.toList()));
  }

  /** Leaves the statement to Spark unless it is for a catalog of ours. */
  static LogicalPlan list(ShowViews show) {
    List<String> parts = new ArrayList<>();
    if (show.namespace() instanceof UnresolvedNamespace namespace) {
      parts.addAll(Line.toJava(namespace.multipartIdentifier()));
    } else if (!show.namespace().nodeName().startsWith("CurrentNamespace")) {
      return show;
    }
    String pattern = show.pattern().getOrElse(() -> "*");
    String global = SparkSession.active().conf().get("spark.sql.globalTempDatabase");
    if (parts.equals(List.of(global))) {
      // Spark would look for this namespace in the current catalog.
      return result(show, rows(SourceTable.catalog().listViews(global, pattern)));
    }
    parts.add("");
    FullName inside = FullName.of(parts);
    if (inside.ours() == null) {
      return show;
    }
    List<String> namespace = List.of(inside.identifier().namespace());
    boolean isSession = inside.ours() instanceof FrazilSessionCatalog;
    if (isSession
        && (namespace.size() != 1 || inside.ours().catalog().loadNamespace(namespace).isEmpty())) {
      return show;
    }

    List<String> own = inside.ours().catalog().listViews(namespace);
    if (isSession && own.isEmpty()) {
      return show;
    }
    var others =
        isSession
            ? SourceTable.catalog().listViews(namespace.get(0), pattern)
            : SourceTable.catalog().listLocalTempViews(pattern);
    return result(
        show,
        Stream.concat(
                Line.toJava(StringUtils.filterPattern(Line.toScala(own), pattern)).stream()
                    .map(name -> RowFactory.create(quoted(namespace), name, false)),
                rows(others))
            .distinct());
  }

  /** Views that Spark itself holds. */
  private static Stream<Row> rows(scala.collection.Seq<TableIdentifier> names) {
    String global = SparkSession.active().conf().get("spark.sql.globalTempDatabase");
    return Line.toJava(names).stream()
        .map(
            name ->
                RowFactory.create(
                    name.database().getOrElse(() -> ""),
                    name.table(),
                    name.database().isEmpty() || name.database().contains(global)));
  }

  /** The result of one of the {@link #STATEMENTS}. */
  static LogicalPlan of(LogicalPlan statement, FullName name, ViewDefinition view) {
    if (statement instanceof DescribeRelation describe) {
      Stream<Row> columns =
          view.columns().stream()
              .map(
                  column ->
                      RowFactory.create(
                          column.name(),
                          SparkTypes.dataType(column.type()).simpleString(),
                          Objects.requireNonNullElse(column.doc(), "")));
      return result(
          statement,
          Stream.concat(columns, describe.isExtended() ? details(name, view) : Stream.of()));
    } else if (statement instanceof ShowCreateTable) {
      return result(statement, Stream.of(RowFactory.create(definition(name, view))));
    } else if (statement instanceof ShowTableProperties show) {
      Map<String, String> shown = shown(view);
      Stream<String> keys =
          show.propertyKey().isEmpty()
              ? shown.keySet().stream()
              : Stream.of(show.propertyKey().get());
      return result(
          statement,
          keys.map(
              key ->
                  RowFactory.create(
                      key,
                      shown.getOrDefault(
                          key, "View " + name + " does not have property: " + key))));
    }
    return result(
        statement, view.columns().stream().map(column -> RowFactory.create(column.name())));
  }

  /** Spark hides the values of properties whose names look like those of secrets. */
  private static Map<String, String> shown(ViewDefinition view) {
    Map<String, String> shown = new TreeMap<>(view.properties());
    shown.keySet().removeAll(ENGINE_KEYS);
    shown
        .keySet()
        .removeAll(
            List.of("comment", "owner", ViewStatement.QUERY_COLUMNS, ViewStatement.QUERY_HASH));
    shown.putAll(
        Map.of(
            "provider", SessionOptions.FORMAT, "location", view.location(), "format-version", "1"));
    var entries =
        Line.toScala(
            shown.entrySet().stream()
                .map(entry -> new scala.Tuple2<>(entry.getKey(), entry.getValue()))
                .toList());
    Line.toJava(SparkSession.active().sessionState().conf().redactOptions(entries))
        .forEach(entry -> shown.put(entry._1(), entry._2()));
    return shown;
  }

  private static List<String> assignments(ViewDefinition view) {
    return shown(view).entrySet().stream()
        .map(entry -> text(entry.getKey()) + " = " + text(entry.getValue()))
        .toList();
  }

  private static Stream<Row> details(FullName name, ViewDefinition view) {
    Map<String, String> properties = view.properties();
    return Stream.of(
        RowFactory.create("", "", ""),
        RowFactory.create("# Detailed View Information", "", ""),
        RowFactory.create("Comment", properties.getOrDefault("comment", ""), ""),
        RowFactory.create(
            "View Catalog and Namespace",
            quoted(name.parts().subList(0, name.parts().size() - 1)),
            ""),
        RowFactory.create(
            "View Query Output Columns",
            "[" + properties.getOrDefault(ViewStatement.QUERY_COLUMNS, "").replace(",", ", ") + "]",
            ""),
        RowFactory.create("View Properties", assignments(view).toString(), ""),
        RowFactory.create("Created By", properties.getOrDefault(ENGINE_KEYS.get(0), ""), ""));
  }

  private static String definition(FullName name, ViewDefinition view) {
    List<String> columns =
        view.columns().stream()
            .map(
                column ->
                    quoted(List.of(column.name()))
                        + (column.doc() == null ? "" : " COMMENT " + text(column.doc())))
            .toList();
    String comment = view.properties().get("comment");
    return "CREATE VIEW "
        + quoted(name.parts())
        + " "
        + lines(columns)
        + (comment == null ? "" : "COMMENT " + text(comment) + "\n")
        + "TBLPROPERTIES "
        + lines(assignments(view))
        + "AS\n"
        + view.sql()
        + "\n";
  }

  private static String lines(List<String> items) {
    return "(\n  " + String.join(",\n  ", items) + ")\n";
  }

  private static String text(String value) {
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'";
  }

  private static String quoted(List<String> parts) {
    return parts.stream().map(QuotingUtils::quoteIfNeeded).collect(Collectors.joining("."));
  }
}
