package dev.frazil.bench;

import java.nio.file.Path;
import java.util.stream.Collectors;

/** One read of a table that the official Flink sink wrote. */
record Scan(Job job, Connector connector, Path table) {
  /** A query that touches every value. Its first column is the number of rows. */
  String aggregate(String from) {
    return job.dataset().columns().stream()
        .map(
            column ->
                switch (column.type()) {
                  case LONG, DECIMAL -> "SUM(" + column.name() + ")";
                  case INT -> "SUM(CAST(" + column.name() + " AS BIGINT))";
                  case DATE -> "MAX(" + column.name() + ")";
                  case STRING -> "SUM(CAST(CHAR_LENGTH(" + column.name() + ") AS BIGINT))";
                })
        .collect(Collectors.joining(", ", "SELECT COUNT(*), ", " FROM " + from));
  }

  String format() {
    return connector == Connector.FRAZIL ? "frazil" : "iceberg";
  }
}
