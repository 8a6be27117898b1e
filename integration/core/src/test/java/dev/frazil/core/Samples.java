package dev.frazil.core;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Program;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;

/** Tables with the columns of a {@link ChangeStream}, for the tests of catalogs and stores. */
final class Samples {
  static final List<String> KEY = List.of("id");
  private static final List<Field> COLUMNS =
      Job.ref(Tables.create(Program.folder(), ChangeStream.SCHEMA, 2)).load().columns();

  private Samples() {}

  static String newName() {
    return "n" + UUID.randomUUID().toString().replace("-", "");
  }

  static Map<String, String> with(Map<String, String> properties, String... keysAndValues) {
    Map<String, String> all = new HashMap<>(properties);
    for (int i = 0; i < keysAndValues.length; i += 2) {
      all.put(keysAndValues[i], keysAndValues[i + 1]);
    }
    return all;
  }

  static TableDefinition definition(
      List<String> key, Map<String, String> properties, PartitionField... partitioning) {
    return new TableDefinition(COLUMNS, key, List.of(partitioning), properties, null);
  }

  /** Creates an unpartitioned table in a new namespace. */
  static TableHandle create(Map<String, String> catalog, List<String> key, String... properties) {
    List<String> namespace = List.of(newName());
    Catalog.of(catalog).createNamespace(namespace, Map.of());
    TableHandle table = Catalog.of(catalog).table(namespace, "t");
    table.create(definition(key, with(Map.of(), properties)));
    return table;
  }

  static org.apache.iceberg.catalog.Catalog official(Map<String, String> properties) {
    Configuration conf = new Configuration();
    properties.forEach((key, value) -> conf.set(key.replaceFirst("^hadoop\\.", ""), value));
    return CatalogUtil.buildIcebergCatalog(
        properties.getOrDefault("catalog-name", "official"), properties, conf);
  }

  static Table load(org.apache.iceberg.catalog.Catalog official, TableHandle table) {
    return official.loadTable(TableIdentifier.parse(table.toString()));
  }

  static TableIdentifier identifier(List<String> namespace, String name) {
    return TableIdentifier.of(Namespace.of(namespace.toArray(String[]::new)), name);
  }

  static List<Object> row(long id) {
    return List.of(id, 0, "row", 0L);
  }

  /** Rows that take about {@code megabytes} in a file, since they do not compress. */
  static List<List<Object>> noise(int megabytes) {
    Random random = new Random(megabytes);
    List<List<Object>> rows = new ArrayList<>();
    for (long id = 0; id < megabytes * 1024L; id++) {
      byte[] bytes = new byte[1024];
      random.nextBytes(bytes);
      rows.add(List.of(id, 0, Base64.getEncoder().encodeToString(bytes), 0L));
    }
    return rows;
  }

  static void append(TableHandle table, List<List<Object>> rows) {
    try (Job job = new Job(table, Map.of())) {
      rows.forEach(row -> job.insert(row.toArray()));
      job.commit();
    }
  }

  /** Has each writer commit {@code each} ids of its own, all at once. Returns their rows. */
  static List<List<Object>> race(int each, IntConsumer... writers) {
    List<CompletableFuture<Void>> running = new ArrayList<>();
    List<List<Object>> rows = new ArrayList<>();
    for (IntConsumer writer : writers) {
      int first = rows.size();
      Runnable commits =
          () -> {
            for (int id = first; id < first + each; id++) {
              writer.accept(id);
            }
          };
      running.add(CompletableFuture.runAsync(commits, task -> new Thread(task).start()));
      while (rows.size() < first + each) {
        rows.add(row(rows.size()));
      }
    }
    running.forEach(CompletableFuture::join);
    return rows;
  }
}
