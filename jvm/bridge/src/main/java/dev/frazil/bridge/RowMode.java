package dev.frazil.bridge;

import java.util.List;

/**
 * How a {@code DELETE}, {@code UPDATE} or {@code MERGE} changes a table.
 *
 * @param copies true for copy-on-write, false for merge-on-read
 * @param hasLineage whether the table has row lineage, so that a rewritten row must keep its id
 */
public record RowMode(boolean copies, boolean hasLineage) {
  /**
   * {@code copiesLineage} says whether the engine keeps a row's lineage columns when it copies it.
   */
  public static RowMode of(
      TableDefinition table, WritePlan.Purpose command, boolean copiesLineage) {
    Json mode =
        Native.request(
            Native::parse,
            Json.object("row-mode", List.of(table.toJson(), command, copiesLineage)));
    return new RowMode(mode.get("copies").bool(), mode.get("has-lineage").bool());
  }
}
