package dev.frazil.bridge;

import java.util.List;

/**
 * How a {@code DELETE}, {@code UPDATE} or {@code MERGE} changes a table.
 *
 * @param copies whether it copies the files that it changes, or else marks their rows as deleted
 * @param hasLineage whether a row that is written again must keep its id
 */
public record RowMode(boolean copies, boolean hasLineage) {
  /** {@code copiesLineage} says whether the engine passes a row's metadata on with its copy. */
  public static RowMode of(
      TableDefinition table, WritePlan.Purpose command, boolean copiesLineage) {
    Json mode =
        Native.request(
            Native::parse,
            Json.object("row-mode", List.of(table.toJson(), command, copiesLineage)));
    return new RowMode(mode.get("copies").bool(), mode.get("has-lineage").bool());
  }
}
