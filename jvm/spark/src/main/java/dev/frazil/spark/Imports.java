package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.catalyst.TableIdentifier;
import org.apache.spark.sql.catalyst.catalog.CatalogTableType;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.TableCatalog;

/** The procedures that give an Iceberg table the files of a Spark table or of a folder. */
final class Imports {
  private Imports() {}

  /** An argument that is a map, or null. */
  static Map<String, String> strings(Object argument) {
    Map<String, String> strings = new HashMap<>();
    if (argument instanceof Map<?, ?> map) {
      map.forEach((key, value) -> strings.put((String) key, (String) value));
    }
    return strings;
  }

  private static String required(Map<String, Object> arguments, String name) {
    if (arguments.remove(name) instanceof String text && !text.isEmpty()) {
      return text;
    }
    throw new FrazilException.InvalidArgument("`" + name + "` cannot be null or empty");
  }

  static List<List<Object>> addFiles(TableHandle table, Map<String, Object> arguments) {
    String source = required(arguments, "source_table");
    List<String> parts = FrazilProvider.parts(source);
    if (parts.size() == 2 && parts.get(0).matches("(?i)parquet|orc|avro")) {
      SourceTable.requireParquet(parts.get(0), source);
      arguments.put("folders", List.of(Map.of("location", parts.get(1))));
    } else {
      arguments.put("folders", SourceTable.named(source).folders());
    }
    return SparkProcedure.run(Procedure.ADD_FILES, table, arguments);
  }

  /** The new table does not own the source's files, so it must never delete any. */
  static List<List<Object>> snapshot(String name, Map<String, Object> arguments) {
    SourceTable source = SourceTable.named(name);
    FullName copy = FullName.of(FrazilProvider.parts(required(arguments, "table")));
    if (copy.equals(fullName(source))) {
      throw new FrazilException.InvalidArgument("A snapshot needs another name than its source");
    }
    Map<String, String> properties = source.properties();
    properties
        .keySet()
        .removeIf(
            key ->
                key.matches(
                    "location|write\\.(data|metadata|folder-storage|object-storage)\\.path"));
    properties.putAll(strings(arguments.remove("properties")));
    properties.putAll(Map.of("gc.enabled", "false", "snapshot", "true"));
    if (arguments.remove("location") instanceof String location) {
      properties.put(TableCatalog.PROP_LOCATION, location);
    }
    TableHandle staged = stage(copy, source, properties);
    String own = folder(staged.load().location());
    String other = folder(source.location());
    if (own.startsWith(other) || other.startsWith(own)) {
      throw new FrazilException.InvalidArgument(
          "The snapshot's location %s overlaps its source's, %s".formatted(own, other));
    }
    return fill(staged, source, arguments);
  }

  private static String folder(String location) {
    return new Path(location).toString().replaceFirst("^file:", "") + "/";
  }

  /** Renames the source, and creates the Iceberg table in its place. A failure undoes that. */
  static List<List<Object>> migrate(String name, Map<String, Object> arguments) {
    SourceTable source = SourceTable.named(name);
    TableIdentifier original = source.table().identifier();
    boolean dropsBackup = Boolean.TRUE.equals(arguments.remove("drop_backup"));
    if (!(fullName(source).ours() instanceof FrazilSessionCatalog)) {
      throw new FrazilException.InvalidArgument(
          "`migrate` needs "
              + FullName.SESSION
              + " to be a "
              + FrazilSessionCatalog.class.getName());
    }
    Map<String, String> properties = source.properties();
    properties.putAll(strings(arguments.remove("properties")));
    properties.put("migrated", "true");
    properties.putIfAbsent(TableCatalog.PROP_LOCATION, source.location());
    TableIdentifier backup =
        new TableIdentifier(
            arguments.remove("backup_table_name") instanceof String given
                ? given
                : original.table() + "_BACKUP_",
            original.database());

    // A managed table's files would move with its name, and be deleted with the backup.
    source.setType(CatalogTableType.EXTERNAL());
    try {
      SourceTable.catalog().renameTable(original, backup);
    } catch (Exception e) {
      SourceTable.of(original).setType(source.table().tableType());
      throw e;
    }
    List<List<Object>> result;
    try {

      result = fill(stage(fullName(source), source, properties), SourceTable.of(backup), arguments);
    } catch (FrazilException.CommitStateUnknown | FrazilException.Interrupted e) {
      throw new FrazilException.CommitStateUnknown(
          e.getMessage() + ". The source is now " + backup);
    } catch (Exception e) {
      SourceTable.catalog().renameTable(backup, original);
      SourceTable.of(original).setType(source.table().tableType());
      throw e;
    }
    if (dropsBackup) {
      SourceTable.catalog().dropTable(backup, false, false);
    }
    return result;
  }

  private static FullName fullName(SourceTable source) {
    return new FullName(
        FullName.SESSION,
        Identifier.of(
            new String[] {source.table().database()}, source.table().identifier().table()));
  }

  private static TableHandle stage(
      FullName name, SourceTable source, Map<String, String> properties) {
    TableHandle table = name.handle();
    Target target = new Target(name.catalog(), table);
    return table.stage(
        PathTables.definition(target, source.table().schema(), source.partitioning(), properties),
        TableHandle.Staging.CREATE);
  }

  /** Creates the staged table with the source's files, and returns their number. */
  private static List<List<Object>> fill(
      TableHandle staged, SourceTable source, Map<String, Object> arguments) {
    arguments.put("folders", source.folders());
    return List.of(SparkProcedure.run(Procedure.ADD_FILES, staged, arguments).get(0).subList(0, 1));
  }
}
