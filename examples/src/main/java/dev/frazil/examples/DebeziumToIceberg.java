package dev.frazil.examples;

import dev.frazil.flink.FrazilDynamicSink;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.flink.util.ParameterTool;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * Mirrors every table that Debezium captures under the topic prefix {@code shop}, those that are
 * yet to be created too.
 *
 * <p>Arguments: {@code --brokers}, {@code --warehouse}, {@code --rate} in rows a second, and any of
 * Flink's settings.
 */
public final class DebeziumToIceberg {
  private DebeziumToIceberg() {}

  public static void main(String[] args) throws Exception {
    ParameterTool arguments = ParameterTool.fromArgs(args);
    var env = StreamExecutionEnvironment.getExecutionEnvironment(arguments.getConfiguration());
    KafkaSource<byte[][]> topics =
        KafkaSource.<byte[][]>builder()
            .setBootstrapServers(arguments.getRequired("brokers"))
            .setTopicPattern(Pattern.compile("shop\\..*"))
            .setProperty("partition.discovery.interval.ms", "1000")
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setDeserializer(new KeyAndValue())
            .build();

    FrazilDynamicSink.forInput(
            env.fromSource(topics, WatermarkStrategy.noWatermarks(), "Kafka").uid("kafka"))
        .debeziumJson(message -> message[0], message -> message[1])
        .catalog(Map.of("catalog-type", "hadoop", "warehouse", arguments.getRequired("warehouse")))
        .set("rate-limit.rows-per-second", arguments.getRequired("rate"))
        .uidSuffix("mirror")
        .append();
    env.execute("Debezium to Iceberg");
  }

  private static final class KeyAndValue implements KafkaRecordDeserializationSchema<byte[][]> {
    private static final long serialVersionUID = 1L;

    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> message, Collector<byte[][]> out) {
      out.collect(new byte[][] {message.key(), message.value()});
    }

    @Override
    public TypeInformation<byte[][]> getProducedType() {
      return TypeInformation.of(byte[][].class);
    }
  }
}
