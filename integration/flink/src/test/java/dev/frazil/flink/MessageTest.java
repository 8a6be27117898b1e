package dev.frazil.flink;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.DeploymentOptions;
import org.apache.flink.formats.avro.AvroRowDataDeserializationSchema;
import org.apache.flink.formats.avro.AvroRowDataSerializationSchema;
import org.apache.flink.formats.avro.typeutils.AvroSchemaConverter;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.JsonFormatOptions.MapNullKeyMode;
import org.apache.flink.formats.json.JsonParserRowDataDeserializationSchema;
import org.apache.flink.formats.json.JsonRowDataSerializationSchema;
import org.apache.flink.formats.json.debezium.DebeziumJsonDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.types.Row;
import org.apache.flink.util.CollectionUtil;
import org.apache.iceberg.Schema;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A sink with {@code message.format}, in SQL and in both DataStream builders. */
class MessageTest {
  @TempDir Path folder;
  private final StreamExecutionEnvironment env =
      new StreamExecutionEnvironment(Cluster.configuration().set(DeploymentOptions.ATTACHED, true));

  private org.apache.iceberg.Table table(String name) {
    return Tables.load(folder.resolve("default").resolve(name));
  }

  private Map<String, String> catalog() {
    return Map.of("catalog-type", "hadoop", "warehouse", folder.toString());
  }

  /** Flink's own format encodes random rows. Its decoder and ours must then fill equal tables. */
  @ParameterizedTest
  @ValueSource(strings = {"json SQL", "json ISO_8601", "debezium-json ISO_8601", "avro SQL"})
  void everyTypeIsDecodedAsFlinkDecodesIt(String formatAndTimes) throws Exception {
    String format = formatAndTimes.split(" ", -1)[0];
    TimestampFormat times = TimestampFormat.valueOf(formatAndTimes.split(" ", -1)[1]);
    // Flink's formats take only strings as a map's keys. Debezium has a UUID as text, and Flink's
    // Avro has no timestamp with a zone.
    String lacking =
        Map.of("debezium-json", "c_uuid", "avro", "c_timestamptz").getOrDefault(format, "");
    Schema schema = AllTypes.schema(2, "c_deep", lacking);
    Tables.append(
        Tables.create(folder.resolve("default/source"), schema, 2),
        RandomRecords.generate(schema, 3, 300));
    StreamTableEnvironment sql = Cluster.tables(env, folder);
    String columns =
        String.join(
            ", ", schema.columns().stream().map(column -> cast(column.name(), format)).toList());
    Table source = sql.sqlQuery("SELECT " + columns + " FROM frazil.`default`.source");
    DataType type = source.getResolvedSchema().toPhysicalRowDataType().notNull();
    RowType rowType = (RowType) type.getLogicalType();
    var info = InternalTypeInfo.of(rowType);

    boolean isAvro = format.equals("avro");
    boolean areEvents = format.equals("debezium-json");
    SerializationSchema<RowData> encoder =
        isAvro
            ? new AvroRowDataSerializationSchema(rowType)
            : new JsonRowDataSerializationSchema(
                rowType, times, MapNullKeyMode.FAIL, "", false, false);
    DeserializationSchema<RowData> decoder =
        switch (format) {
          case "avro" -> new AvroRowDataDeserializationSchema(rowType, info);
          case "json" ->
              new JsonParserRowDataDeserializationSchema(rowType, info, false, false, times);
          default ->
              new DebeziumJsonDeserializationSchema(type, List.of(), info, false, false, times);
        };
    encoder.open(null);
    decoder.open(null);
    var converter = DataStructureConverters.getConverter(type);
    converter.open(getClass().getClassLoader());
    List<RowData> messages = new ArrayList<>();
    List<RowData> decoded = new ArrayList<>();
    for (Row row : CollectionUtil.iteratorToList(source.execute().collect())) {
      byte[] value = encoder.serialize((RowData) converter.toInternal(row));
      if (areEvents) {
        // Flink's decoder of events reads numbers as decimals, which have no negative zero.
        String after = new String(value, UTF_8).replaceAll("-0\\.0\\b", "0.0");
        value =
            "{\"after\":%s,\"source\":{\"table\":\"t\"},\"op\":\"c\"}"
                .formatted(after)
                .getBytes(UTF_8);
      }
      messages.add(GenericRowData.of((Object) value));
      decoder.deserialize(value, new ListCollector<>(decoded));
    }
    decoded.replaceAll(new RowDataSerializer(rowType)::copy);

    for (String name : List.of("theirs", "ours")) {
      Tables.create(folder.resolve("default").resolve(name), schema, 2);
    }
    FrazilSink.forRowData(env.fromData(decoded, info))
        .table(catalog(), "default.theirs")
        .resolvedSchema(source.getResolvedSchema())
        .append();
    RowType message =
        RowType.of(
            new LogicalType[] {new VarBinaryType(VarBinaryType.MAX_LENGTH)},
            new String[] {"value"});
    FrazilSink.forRowData(env.fromData(messages, InternalTypeInfo.of(message)))
        .table(catalog(), "default.ours")
        .set("message.format", format)
        .setAll(
            isAvro
                ? Map.of(
                    "message.avro-schema", AvroSchemaConverter.convertToSchema(rowType).toString())
                : Map.of())
        .setAll(areEvents ? Map.of("debezium.keyless", "append") : Map.of())
        .append();
    env.execute();
    if (areEvents) {
      table("ours").updateSchema().deleteColumn("__op").commit();
    }
    assertThat(Rows.read(table("theirs"))).hasSize(300);
    Rows.assertSame(Rows.read(table("ours")), Rows.read(table("theirs")));
    assertThat(table("ours").schema().columns()).hasSameSizeAs(schema.columns());
  }

  /** Flink's Avro has only milliseconds. */
  private static String cast(String column, String format) {
    return format.equals("avro") && column.startsWith("c_timestamp")
        ? "CAST(c_timestamp AS TIMESTAMP(3)) AS " + column
        : column;
  }

  /** Each of two subtasks has half of the keys, and changes each of them ten times. */
  private static Row change(long number) {
    long id = number / 500 * 50 + number % 50;
    boolean deletes = number % 500 >= 450 && id % 10 == 0;
    String value = deletes ? null : "{\"n\":" + number % 500 + "}";
    return Row.of(
        ("{\"id\":" + id + "}").getBytes(UTF_8),
        value == null ? null : value.getBytes(UTF_8),
        id % 2 == 0 ? "even" : "odd");
  }

  private static List<List<Object>> lastRows(int parity) {
    return LongStream.range(0, 100)
        .filter(id -> id % 10 != 0 && id % 2 == parity)
        .mapToObj(id -> Rows.row(450 + id % 50, id))
        .toList();
  }

  private DataStream<Row> changes() {
    var bytes = Types.PRIMITIVE_ARRAY(Types.BYTE);
    return env.fromSequence(0, 999)
        .map(
            MessageTest::change,
            Types.ROW_NAMED(new String[] {"key", "value", "topic"}, bytes, bytes, Types.STRING));
  }

  private StreamTableEnvironment sqlWithSink(String options) throws Exception {
    StreamTableEnvironment sql = Cluster.tables(env, folder);
    Cluster.run(
        sql,
        """
        CREATE TEMPORARY TABLE t (`key` BYTES, `value` BYTES, topic STRING) WITH (
          'connector'='frazil', 'catalog-name'='lake', %s, 'message.format'='json', %s)"""
            .formatted(Cluster.options(catalog()), options));
    return sql;
  }

  @Test
  void sqlUpsertsIntoATableForEachTopic() throws Exception {
    var sql =
        sqlWithSink(
            "'message.table'='default.{topic}', 'upsert-enabled'='true', 'write-parallelism'='3'");
    sql.createTemporaryView("messages", changes());
    Cluster.run(sql, "INSERT INTO t SELECT * FROM messages");
    Rows.assertSame(Rows.read(table("even")), lastRows(0));
    Rows.assertSame(Rows.read(table("odd")), lastRows(1));
  }

  @Test
  void sqlAppendsWithNoShuffle() throws Exception {
    var sql =
        sqlWithSink(
            "'catalog-database'='default', 'upsert-enabled'='false', 'message.keep-columns'='topic'");
    sql.createTemporaryView("messages", changes());
    sql.createStatementSet()
        .addInsertSql("INSERT INTO t SELECT * FROM messages")
        .attachAsDataStream();
    assertThat(env.getExecutionPlan()).contains("Write").doesNotContain("HASH", "REBALANCE");
    env.execute();
    assertThat(Rows.read(table("t"))).hasSize(990).contains(Rows.row(1L, "odd"));
    assertThatThrownBy(() -> Cluster.run(sql, "SELECT * FROM t"))
        .hasStackTraceContaining("only a sink");
  }

  @Test
  void aStreamOfAnyClassGivesItsPartsAndMayNotLoseTheirOrder() throws Exception {
    upsert(changes());
    env.execute();
    Rows.assertSame(Rows.read(table("odd")), lastRows(1));
    upsert(changes().rebalance());
    assertThatThrownBy(env::execute).hasStackTraceContaining("may overtake each other");
  }

  private void upsert(DataStream<Row> messages) {
    FrazilDynamicSink.forInput(messages)
        .messages(row -> row.getFieldAs(0), row -> row.getFieldAs(1), row -> row.getFieldAs(2))
        .catalog(catalog())
        .setAll(
            Map.of(
                "message.format", "json", "message.table", "default.{topic}", "upsert-keys", "id"))
        .append();
  }
}
