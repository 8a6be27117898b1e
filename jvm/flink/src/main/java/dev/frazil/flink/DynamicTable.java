package dev.frazil.flink;

import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import org.apache.flink.table.types.logical.RowType;

/**
 * What a record of {@link FrazilDynamicSink} says of its table. Records may share one.
 *
 * @param name the namespace and the table, joined by dots
 * @param schema the columns that the record's row has
 * @param keys the key columns; empty for the table's identifier fields
 * @param partitioning the partition fields of a table that has to be created, such as {@code
 *     region}, {@code day(at)} or {@code bucket(16, id)}
 * @param branch the branch; null for that of the sink's options
 */
public record DynamicTable(
    String name, RowType schema, List<String> keys, List<String> partitioning, String branch)
    implements Serializable {
  public DynamicTable {
    Objects.requireNonNull(name, "name");
    Objects.requireNonNull(schema, "schema");
    keys = List.copyOf(keys);
    partitioning = List.copyOf(partitioning);
  }

  public DynamicTable(String name, RowType schema) {
    this(name, schema, List.of(), List.of(), null);
  }

  public DynamicTable withKeys(String... columns) {
    return new DynamicTable(name, schema, List.of(columns), partitioning, branch);
  }

  public DynamicTable withPartitioning(String... fields) {
    return new DynamicTable(name, schema, keys, List.of(fields), branch);
  }

  public DynamicTable withBranch(String other) {
    return new DynamicTable(name, schema, keys, partitioning, other);
  }
}
