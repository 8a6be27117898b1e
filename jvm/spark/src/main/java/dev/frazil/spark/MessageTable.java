package dev.frazil.spark;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.write.MessageWrite;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.V1Write;
import org.apache.spark.sql.connector.write.Write;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * What Spark sees of a write with {@code message.format}. It takes no streams, so that Spark asks
 * {@link FrazilProvider} for a sink.
 *
 * @param name the write's path
 */
record MessageTable(String name) implements SupportsWrite {
  /** The namespace under which {@link PathTables} serves these. No catalog has such a name. */
  private static final List<String> NAMESPACE = List.of("frazil.messages");

  static Identifier identifier(String path) {
    return Identifier.of(NAMESPACE.toArray(String[]::new), path);
  }

  static boolean isNamedBy(Identifier identifier) {
    return NAMESPACE.equals(List.of(identifier.namespace()));
  }

  @Override
  @SuppressWarnings("deprecation")
  public StructType schema() {
    return new StructType();
  }

  @Override
  public Set<TableCapability> capabilities() {
    return Set.of(
        TableCapability.BATCH_WRITE,
        TableCapability.V1_BATCH_WRITE,
        TableCapability.ACCEPT_ANY_SCHEMA);
  }

  @Override
  public WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
    MessageWrite write = write(info.options().asCaseSensitiveMap());
    return new WriteBuilder() {
      @Override
      public Write build() {
        return (V1Write) () -> write;
      }
    };
  }

  MessageWrite write(Map<String, String> given) {
    Map<String, String> all = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    all.putAll(SessionOptions.formatDefaults());
    all.putAll(given);
    boolean isNamedByOptions = WritePlan.TABLE_TEMPLATES.stream().anyMatch(all::containsKey);
    Target target =
        isNamedByOptions
            ? null
            : FrazilProvider.target(new CaseInsensitiveStringMap(Map.of("path", name)));
    if (target != null && !target.isWritable()) {
      throw new FrazilException.InvalidArgument("Messages cannot be written to " + name);
    }
    TableHandle table = target == null ? catalog().anyTable() : target.table();
    TableDefinition definition =
        target != null && table.exists()
            ? table.load()
            : new TableDefinition(List.of(), List.of(), List.of(), Map.of(), "");
    Map<String, String> options = SessionOptions.messages(all, definition);
    if (target != null) {
      options.putAll(
          (options.containsKey("branch") ? target.with("branch", options.get("branch")) : target)
              .view());
    }
    SessionOptions.auditBranch(definition)
        .ifPresent(branch -> options.putIfAbsent("branch", branch));
    return new MessageWrite(
        table,
        options,
        result -> {
          if (result.snapshots() > 0 && target != null) {
            Caches.refresh(() -> table);
          } else if (result.snapshots() > 0) {
            Caches.refreshAll();
          }
        });
  }

  /** Where the options name the tables, the path is their catalog's name or its warehouse. */
  private Catalog catalog() {
    if (!name.contains("/")) {
      return FrazilProvider.catalog(name).catalog();
    }
    Map<String, String> properties = HadoopSettings.ofSession();
    properties.putAll(Map.of("type", "hadoop", "warehouse", name));
    return Catalog.of(properties);
  }
}
