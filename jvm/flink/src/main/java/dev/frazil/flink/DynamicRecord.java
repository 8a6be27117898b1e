package dev.frazil.flink;

import org.apache.flink.table.data.RowData;

/** A row and its table. The sink copies the row at once, so it may be reused. */
public record DynamicRecord(DynamicTable table, RowData row) {}
