package dev.frazil.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.sink.DynamicSink;
import dev.frazil.flink.sink.MessageParts;
import dev.frazil.flink.sink.MessageSink;
import dev.frazil.flink.sink.OperatorSink;
import dev.frazil.flink.sink.TableSink;
import dev.frazil.flink.table.HadoopSettings;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Writes records into the tables that they name, exactly once. It creates tables and changes their
 * schemas while it runs.
 *
 * <pre>{@code
 * FrazilDynamicSink.forDebeziumJson(events).catalog(properties).set("debezium.keys", "id").append();
 * }</pre>
 */
public final class FrazilDynamicSink {
  private FrazilDynamicSink() {}

  /**
   * Starts a sink, which needs {@link Builder#generator}, {@link Builder#messages} or {@link
   * Builder#debeziumJson}.
   */
  public static <T> Builder<T> forInput(DataStream<T> input) {
    return new Builder<>(input);
  }

  /** Starts a sink for the values of Debezium's change events, which do not name their key. */
  public static Builder<String> forDebeziumJson(DataStream<String> values) {
    return forInput(values)
        .debeziumJson(value -> null, value -> value == null ? null : value.getBytes(UTF_8));
  }

  /** The sink's settings. Each method that sets an option replaces an earlier value. */
  public static final class Builder<T> {
    private final DataStream<T> input;
    private final Map<String, String> options = new HashMap<>();
    private Map<String, String> catalog;
    private BiFunction<Catalog, Map<String, String>, OperatorSink<T>> sink;

    private Builder(DataStream<T> input) {
      this.input = Objects.requireNonNull(input, "input");
    }

    /** Turns each element into any number of records. A rich function is opened and closed. */
    public Builder<T> generator(FlatMapFunction<T, DynamicRecord> generator) {
      FlatMapFunction<T, DynamicRecord> clean = input.getExecutionEnvironment().clean(generator);
      sink = (in, all) -> new DynamicSink<>(WritePlan.dynamic(in, all), clean);
      return this;
    }

    /**
     * Takes each element as a message, which the {@code message.*} options say how to decode.
     *
     * @param key gives its key, or null
     * @param value gives its value, which is null for a tombstone
     */
    public Builder<T> messages(MapFunction<T, byte[]> key, MapFunction<T, byte[]> value) {
      return messages(key, value, null);
    }

    /**
     * The same for elements that also tell their topic, which is the input column {@code topic}.
     */
    public Builder<T> messages(
        MapFunction<T, byte[]> key, MapFunction<T, byte[]> value, MapFunction<T, String> topic) {
      StreamExecutionEnvironment env = input.getExecutionEnvironment();
      MessageParts<T> parts =
          new MessageParts<>(
              env.clean(key), env.clean(value), topic == null ? null : env.clean(topic));
      sink = (in, all) -> new MessageSink<>(in.anyTable(), "dynamic", parts.rowType(), parts, all);
      return this;
    }

    /**
     * Takes each element as one of Debezium's change events, with or without the schema part.
     *
     * @param key gives the event's key in UTF-8, or null
     * @param value gives its value, which is null for a tombstone
     */
    public Builder<T> debeziumJson(MapFunction<T, byte[]> key, MapFunction<T, byte[]> value) {
      return messages(key, value).set(WritePlan.MESSAGE_FORMAT, "debezium-json");
    }

    /** What {@code CREATE CATALOG} takes, less {@code type}. */
    public Builder<T> catalog(Map<String, String> properties) {
      catalog = Map.copyOf(properties);
      return this;
    }

    /** Sets {@code write-parallelism}. */
    public Builder<T> writeParallelism(int parallelism) {
      return set("write-parallelism", Integer.toString(parallelism));
    }

    /** Sets {@code uid-suffix}, so that the sink finds its state after the job has changed. */
    public Builder<T> uidSuffix(String suffix) {
      return set("uid-suffix", suffix);
    }

    /** Sets a write option, for every table. */
    public Builder<T> set(String option, String value) {
      options.put(Objects.requireNonNull(option, "option"), Objects.requireNonNull(value, option));
      return this;
    }

    /** Sets write options. */
    public Builder<T> setAll(Map<String, String> all) {
      all.forEach(this::set);
      return this;
    }

    /**
     * Checks the options, and adds the sink to the job.
     *
     * @throws dev.frazil.bridge.FrazilException naming the option at fault
     */
    public DataStreamSink<T> append() {
      if (catalog == null || sink == null) {
        throw new IllegalStateException(
            "Call catalog(...), and generator(...), messages(...) or debeziumJson(...), before append()");
      }
      ReadableConfig configuration = input.getExecutionEnvironment().getConfiguration();
      Map<String, String> properties = new HashMap<>(HadoopSettings.of(configuration));
      properties.putAll(catalog);
      return sink.apply(Catalog.of(properties), TableSink.withSettings(options, configuration))
          .addTo(input);
    }
  }
}
