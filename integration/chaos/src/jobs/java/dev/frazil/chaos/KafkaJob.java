package dev.frazil.chaos;

import dev.frazil.flink.FrazilSink;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Streams a topic's messages through Frazil's sink. It takes a file of {@link JobSettings}. */
public final class KafkaJob {
  static final String TOPIC = "changes";

  /** The system property with the broker's address. */
  static final String BROKER = "frazil.chaos.broker";

  private KafkaJob() {}

  public static void main(String[] args) throws Exception {
    JobSettings settings = JobSettings.load(args[0]);
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    KafkaSource<RowData> source =
        KafkaSource.<RowData>builder()
            .setBootstrapServers(System.getProperty(BROKER))
            .setTopics(TOPIC)
            .setDeserializer(new KeyAndValue())
            .build();
    FrazilSink.forRowData(
            env.fromSource(source, WatermarkStrategy.noWatermarks(), TOPIC).uid("source"))
        .table(settings.catalog(), settings.table())
        .setAll(settings.options())
        .set("message.format", "json")
        .uidSuffix("sink")
        .append();
    env.execute();
  }

  private static final class KeyAndValue implements KafkaRecordDeserializationSchema<RowData> {
    private static final long serialVersionUID = 1L;

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> message, Collector<RowData> out) {
      out.collect(GenericRowData.of(message.key(), message.value()));
    }

    @Override
    public TypeInformation<RowData> getProducedType() {
      LogicalType bytes = new VarBinaryType(VarBinaryType.MAX_LENGTH);
      return InternalTypeInfo.ofFields(
          new LogicalType[] {bytes, bytes}, new String[] {"key", "value"});
    }
  }
}
