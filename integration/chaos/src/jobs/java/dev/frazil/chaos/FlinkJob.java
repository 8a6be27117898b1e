package dev.frazil.chaos;

import dev.frazil.flink.FrazilSink;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.types.RowKind;

/** Streams the changes through Frazil's sink. It takes a file of {@link JobSettings}. */
public final class FlinkJob {
  private FlinkJob() {}

  public static void main(String[] args) throws Exception {
    JobSettings settings = JobSettings.load(args[0]);
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    FrazilSink.forRowData(changes(env, settings))
        .table(settings.catalog(), settings.table())
        .setAll(settings.options())
        .uidSuffix("sink")
        .append();
    env.execute();
  }

  /** They come from one task, so that every checkpoint holds a prefix of them. */
  static DataStream<RowData> changes(StreamExecutionEnvironment env, JobSettings settings) {
    long keys = settings.keys();
    boolean isPartial = settings.isPartial();
    DataGeneratorSource<RowData> source =
        new DataGeneratorSource<>(
            offset -> row(Change.at(offset, keys), isPartial),
            Long.MAX_VALUE,
            RateLimiterStrategy.perSecond(settings.rate()),
            InternalTypeInfo.ofFields(new BigIntType(), new BigIntType(), VarCharType.STRING_TYPE));
    return env.fromSource(source, WatermarkStrategy.noWatermarks(), "Changes")
        .uid("source")
        .setParallelism(1);
  }

  private static RowData row(Change change, boolean isPartial) {
    return GenericRowData.ofKind(
        change.deletes() ? RowKind.DELETE : RowKind.INSERT,
        change.key(),
        change.offset(),
        StringData.fromString(change.text(isPartial)));
  }
}
