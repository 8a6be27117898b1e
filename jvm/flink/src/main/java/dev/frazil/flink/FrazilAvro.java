package dev.frazil.flink;

import dev.frazil.flink.row.AvroRows;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericRecord;
import org.apache.flink.formats.avro.typeutils.GenericRecordAvroTypeInfo;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;

/**
 * Writes and reads Avro's generic records. Their fields are matched to the table's columns by name.
 * A timestamp fits a column with or without a zone, and counts from midnight in UTC. The job needs
 * {@code flink-avro}.
 */
public final class FrazilAvro {
  private FrazilAvro() {}

  /** Starts a sink for records of this schema. */
  public static FrazilSink.Builder sink(DataStream<GenericRecord> input, Schema schema) {
    DataType type = AvroRows.dataType(schema);
    DataStream<Row> rows =
        input
            .map(new AvroRows.ToRow(schema), ExternalTypeInfo.<Row>of(type))
            .setParallelism(input.getParallelism());
    return FrazilSink.forRow(rows, columns(type)).withZonesOfTable();
  }

  /**
   * Adds a source to a job that reads the fields of this schema. A record cannot tell a change's
   * kind, so it is not for a changelog.
   */
  public static DataStream<GenericRecord> read(
      FrazilSource.Builder source, StreamExecutionEnvironment env, Schema schema) {
    DataStream<Row> rows =
        source.project(columns(AvroRows.dataType(schema))).withZonesOfTable().buildRowStream(env);
    return rows.map(new AvroRows.ToRecord(schema), new GenericRecordAvroTypeInfo(schema))
        .setParallelism(rows.getParallelism());
  }

  private static ResolvedSchema columns(DataType row) {
    return ResolvedSchema.physical(DataType.getFieldNames(row), DataType.getFieldDataTypes(row));
  }
}
