package dev.frazil.bridge;

import java.io.Serializable;

/** One level of an order of rows: a column, or a transform of one. */
public record SortTerm(PartitionField field, boolean descending, boolean nullsFirst)
    implements Serializable {
  static SortTerm fromJson(Json json) {
    return new SortTerm(
        PartitionField.fromJson(json.get("field")),
        json.get("descending").bool(),
        json.get("nulls-first").bool());
  }
}
