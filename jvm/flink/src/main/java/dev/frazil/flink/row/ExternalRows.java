package dev.frazil.flink.row;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;

/** Converts between Flink's {@link Row} and {@link RowData}, with Flink's own converters. */
public abstract class ExternalRows<I, O> extends RichMapFunction<I, O> {
  private static final long serialVersionUID = 1L;

  final DataStructureConverter<Object, Object> converter;

  private ExternalRows(DataType type) {
    converter = DataStructureConverters.getConverter(type);
  }

  @Override
  public void open(OpenContext context) {
    converter.open(getRuntimeContext().getUserCodeClassLoader());
  }

  /** For a sink. */
  public static final class ToInternal extends ExternalRows<Row, RowData> {
    private static final long serialVersionUID = 1L;

    public ToInternal(DataType type) {
      super(type);
    }

    @Override
    public RowData map(Row row) {
      return (RowData) converter.toInternal(row);
    }
  }

  /** For a source. */
  public static final class ToExternal extends ExternalRows<RowData, Row> {
    private static final long serialVersionUID = 1L;

    public ToExternal(DataType type) {
      super(type);
    }

    @Override
    public Row map(RowData row) {
      return (Row) converter.toExternal(row);
    }
  }
}
