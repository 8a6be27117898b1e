package dev.frazil.chaos;

import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.flink.CatalogLoader;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;

/** {@link FlinkJob} with the official sink. */
public final class OfficialFlinkJob {
  private OfficialFlinkJob() {}

  public static void main(String[] args) throws Exception {
    JobSettings settings = JobSettings.load(args[0]);
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    CatalogLoader catalog = CatalogLoader.rest("lake", new Configuration(), settings.catalog());
    FlinkSink.forRowData(FlinkJob.changes(env, settings))
        .tableLoader(TableLoader.fromCatalog(catalog, TableIdentifier.parse(settings.table())))
        .setAll(settings.options())
        .append();
    env.execute();
  }
}
