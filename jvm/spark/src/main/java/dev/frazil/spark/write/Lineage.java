package dev.frazil.spark.write;

import dev.frazil.bridge.ArrowBatch;
import dev.frazil.bridge.Column;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.RowSink;
import dev.frazil.bridge.Type;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Ends each row with the lineage that Spark passes beside it. */
final class Lineage implements RowSink {
  static final List<Field> COLUMNS =
      List.of(
          new Field("_row_id", Type.of(Type.Kind.LONG), true),
          new Field("_last_updated_sequence_number", Type.of(Type.Kind.LONG), true));

  private final RowSink sink;
  private final int first;
  private final int[] positions;

  private InternalRow metadata;
  private int kept;

  /** The sink has the lineage columns from {@code first} on. */
  Lineage(RowSink sink, int first, StructType metadataSchema) {
    this.sink = sink;
    this.first = first;
    positions =
        COLUMNS.stream().mapToInt(column -> metadataSchema.fieldIndex(column.name())).toArray();
  }

  /** Comes before each row. A new row has no metadata, and a changed one keeps only its id. */
  void next(InternalRow rowMetadata, boolean isChanged) {
    metadata = rowMetadata;
    kept = rowMetadata == null ? 0 : isChanged ? 1 : positions.length;
  }

  @Override
  public ArrowBatch batch() {
    return sink.batch();
  }

  @Override
  public void endRow(byte kind) {
    for (int i = 0; i < positions.length; i++) {
      if (i >= kept || metadata.isNullAt(positions[i])) {
        column(first + i).appendNull();
      } else {
        ((Column.Longs) column(first + i)).append(metadata.getLong(positions[i]));
      }
    }
    sink.endRow(kind);
  }
}
