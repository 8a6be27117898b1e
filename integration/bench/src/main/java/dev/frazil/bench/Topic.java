package dev.frazil.bench;

import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Collectors;

/** What a pipeline reads from Kafka: a dataset in an encoding. */
enum Topic {
  JSON(Dataset.LINEITEM, "json"),
  AVRO(Dataset.LINEITEM, "avro"),
  /** Change events with no schema part, and with the old row that Flink's decoder needs. */
  DEBEZIUM(Dataset.TEXT_ORDERS, "debezium-json"),
  /** A key and the whole new row in JSON, or a key and no value. */
  KEYED(Dataset.TEXT_ORDERS, "json");

  private final Dataset dataset;
  private final String format;

  Topic(Dataset dataset, String format) {
    this.dataset = dataset;
    this.format = format;
  }

  Dataset dataset() {
    return dataset;
  }

  /** The name that Flink and Frazil both have for its format. */
  String format() {
    return format;
  }

  /** How many of its messages are about as much work as so many rows from memory. */
  long messagesFor(long rows) {
    return rows / (dataset.key().isPresent() ? 4 : 2);
  }

  /** The name of the topic that has so many messages. */
  String name(long messages) {
    return name().toLowerCase(Locale.ROOT) + "-" + messages;
  }

  /** The schema that Flink derives from the dataset's columns. */
  String avroSchema() {
    String fields =
        columns(
            column ->
                "{\"name\":\"%s\",\"type\":[\"null\",%s]}".formatted(column.name(), avro(column)));
    return "{\"type\":\"record\",\"name\":\"record\",\"fields\":[" + fields + "]}";
  }

  private String columns(Function<Column, String> text) {
    return dataset.columns().stream().map(text).collect(Collectors.joining(", "));
  }

  private static String avro(Column column) {
    return switch (column.type()) {
      case DATE -> "{\"type\":\"int\",\"logicalType\":\"date\"}";
      case DECIMAL ->
          "{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}"
              .formatted(Column.DECIMAL_PRECISION, Column.DECIMAL_SCALE);
      default -> '"' + column.type().name().toLowerCase(Locale.ROOT) + '"';
    };
  }
}
