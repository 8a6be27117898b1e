package dev.frazil.bench;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;

/** One read of a table that the official Flink sink wrote. */
record Scan(Job job, Connector connector, Path table) {
  /** A query of every column. Its first is the number of rows. */
  String aggregate(String from) {
    return "SELECT COUNT(*), " + aggregates("", job.dataset().columns()) + " FROM " + from;
  }

  private static String aggregates(String prefix, List<Column> columns) {
    return columns.stream()
        .map(
            column -> {
              String name = prefix + column.name();
              return switch (column.type()) {
                case LONG, DECIMAL -> "SUM(" + name + ")";
                case INT -> "SUM(CAST(" + name + " AS BIGINT))";
                case DATE -> "MAX(" + name + ")";
                case STRING -> "SUM(CAST(CHAR_LENGTH(" + name + ") AS BIGINT))";
                case STRUCT -> aggregates(name + ".", column.children());
                case LIST, MAP -> "SUM(CAST(CARDINALITY(" + name + ") AS BIGINT))";
              };
            })
        .collect(Collectors.joining(", "));
  }

  String format() {
    return connector == Connector.OFFICIAL ? "iceberg" : "frazil";
  }
}
