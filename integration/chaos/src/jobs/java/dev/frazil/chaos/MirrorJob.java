package dev.frazil.chaos;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.flink.FrazilDynamicSink;
import java.util.List;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.Collector;

/**
 * Mirrors each change into a table and into its twin, as Debezium's events and with a truncate now
 * and then. It takes a file of {@link JobSettings}.
 */
public final class MirrorJob {
  /** Follows a table's name in that of its twin. */
  static final String TWIN = "_twin";

  private static final String EVENT =
      "{\"op\":\"%s\",\"after\":%s,\"source\":{\"db\":\"%s\",\"table\":\"%s\",\"ts_ms\":%d,\"lsn\":%5$d}}";

  private MirrorJob() {}

  public static void main(String[] args) throws Exception {
    JobSettings settings = JobSettings.load(args[0]);
    String[] name = settings.table().split("\\.", -1);
    long keys = settings.keys();
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    var messages =
        FlinkJob.changes(env, settings)
            .flatMap(
                (RowData row, Collector<Tuple2<String, String>> out) -> {
                  for (String table : List.of(name[1], name[1] + TWIN)) {
                    send(Change.at(row.getLong(1), keys), name[0], table, out);
                  }
                },
                Types.<Tuple2<String, String>>TUPLE(Types.STRING, Types.STRING))
            .setParallelism(1);
    FrazilDynamicSink.Builder<?> sink =
        FrazilDynamicSink.forInput(messages)
            .debeziumJson(
                message -> message.f0.getBytes(UTF_8), message -> message.f1.getBytes(UTF_8));
    settings.options().forEach(sink::set);
    sink.catalog(settings.catalog())
        .writeParallelism(env.getParallelism())
        .uidSuffix("sink")
        .append();
    env.execute();
  }

  private static void send(
      Change change, String db, String table, Collector<Tuple2<String, String>> out) {
    long lsn = 2 * change.offset() + 2;
    if (change.followsTruncate()) {
      out.collect(Tuple2.of("", EVENT.formatted("t", null, db, table, lsn - 1)));
    }
    String row =
        "{\"id\":%d,\"position\":%d,\"text\":\"%s\"}"
            .formatted(change.key(), change.offset(), change.text());
    out.collect(
        Tuple2.of(
            "{\"id\":" + change.key() + "}",
            EVENT.formatted(change.deletes() ? "d" : "u", row, db, table, lsn)));
  }
}
