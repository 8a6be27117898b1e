package dev.frazil.bench;

import static org.apache.iceberg.types.Types.NestedField.required;

import dev.frazil.flink.FrazilSink;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.SynchronousQueue;
import java.util.function.ToDoubleFunction;
import org.apache.flink.api.common.JobID;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.flink.CatalogLoader;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.apache.iceberg.types.Types;

/** Times Flink's checkpoints over many partitions, on the REST catalog and a slow S3. */
final class Checkpoints {
  private static final int PARTITIONS = 200;
  private static final int ROWS = 100_000;
  private static final int ROUNDS = 5;
  private static final Duration LATENCY = Duration.ofMillis(30);
  private static final Schema SCHEMA =
      new Schema(
          required(1, "id", Types.LongType.get()),
          required(2, "part", Types.IntegerType.get()),
          required(3, "text", Types.StringType.get()));

  /** The source takes one element to start a round, and another once its rows are out. */
  private static final SynchronousQueue<Boolean> TURNS = new SynchronousQueue<>();

  /** Seconds from the trigger until the checkpoint is complete, and until its snapshot is there. */
  private record Round(double complete, double committed) {}

  private Checkpoints() {}

  public static void main(String[] args) {
    Worker.exitAfter(Checkpoints::run);
  }

  private static Void run() throws Exception {
    LocalFlink flink = new LocalFlink(Duration.ofDays(1));
    try (Proxy store = new Proxy(S3.ENDPOINT)) {
      store.follow(
          (request, server) -> {
            Proxy.delay(LATENCY);
            return server.apply(request);
          });
      Map<String, String> properties = Rest.properties(Rest.ENDPOINT, store.uri());
      List<Round> official = measure(flink, Connector.OFFICIAL, properties);
      List<Round> frazil = measure(flink, Connector.FRAZIL, properties);
      System.out.println("| Median seconds until | Official | Frazil | Ratio |\n|---|---|---|---|");
      report("The checkpoint is complete", official, frazil, Round::complete);
      report("Its snapshot is committed", official, frazil, Round::committed);
    }
    return null;
  }

  private static void report(
      String label, List<Round> official, List<Round> frazil, ToDoubleFunction<Round> figure) {
    double theirs = official.stream().mapToDouble(figure).sorted().toArray()[ROUNDS / 2];
    double ours = frazil.stream().mapToDouble(figure).sorted().toArray()[ROUNDS / 2];
    System.out.printf(
        Locale.ROOT, "| %s | %.2f | %.2f | %.1f |%n", label, theirs, ours, theirs / ours);
  }

  @SuppressWarnings("deprecation")
  private static List<Round> measure(
      LocalFlink flink, Connector connector, Map<String, String> properties) throws Exception {
    TableIdentifier name = TableIdentifier.of("bench", connector.name());
    Table table =
        CatalogUtil.buildIcebergCatalog("direct", Rest.properties(), null)
            .createTable(
                name,
                SCHEMA,
                PartitionSpec.builderFor(SCHEMA).identity("part").build(),
                Map.of("write.distribution-mode", "hash"));
    StreamExecutionEnvironment env = flink.newJob();
    DataStream<RowData> rows =
        env.addSource(new Rounds(), InternalTypeInfo.of(FlinkSchemaUtil.convert(SCHEMA)));
    if (connector == Connector.FRAZIL) {
      FrazilSink.forRowData(rows).table(properties, name.toString()).append();
    } else {
      CatalogLoader catalog = CatalogLoader.rest("lake", new Configuration(), properties);
      FlinkSink.forRowData(rows).tableLoader(TableLoader.fromCatalog(catalog, name)).append();
    }
    JobID job = flink.cluster().submitJob(env.getStreamGraph().getJobGraph()).get().getJobID();
    List<Round> rounds = new ArrayList<>();
    // Two rounds warm up.
    while (rounds.size() < ROUNDS + 2) {
      TURNS.put(true);
      TURNS.put(true);
      // The writers take the rows in before the clock starts.
      Proxy.delay(Duration.ofSeconds(5));
      long start = System.nanoTime();
      flink.cluster().triggerCheckpoint(job).get();
      long complete = System.nanoTime();
      awaitCommit(table, rounds.size() + 1);
      rounds.add(new Round((complete - start) / 1e9, (System.nanoTime() - start) / 1e9));
    }
    flink.cluster().cancelJob(job).get();
    flink.cluster().requestJobResult(job).get();
    return rounds.subList(2, rounds.size());
  }

  private static void awaitCommit(Table table, long round) {
    Snapshot head = null;
    while (head == null || head.sequenceNumber() < round) {
      Proxy.delay(Duration.ofMillis(50));
      table.refresh();
      head = table.currentSnapshot();
    }
    if (!head.summary().get("total-records").equals(Long.toString(round * ROWS))
        || !head.summary().get("added-data-files").equals(Integer.toString(PARTITIONS))) {
      throw new IllegalStateException("Unexpected commit: " + head.summary());
    }
  }

  @SuppressWarnings("deprecation")
  private static final class Rounds implements SourceFunction<RowData> {
    private static final long serialVersionUID = 1L;

    @Override
    public void run(SourceContext<RowData> context) throws InterruptedException {
      while (TURNS.take()) {
        for (long id = 0; id < ROWS; id++) {
          StringData text = StringData.fromString("row " + id);
          context.collect(GenericRowData.of(id, (int) (id % PARTITIONS), text));
        }
        TURNS.take();
      }
    }

    /** Flink interrupts the wait. */
    @Override
    public void cancel() {}
  }
}
