package dev.frazil.flink.table;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.sink.TableSink;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.ResolvedCatalogTable;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.factories.FactoryUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Serves the tables of a Frazil catalog, and those declared with {@code 'connector'='frazil'}. */
public final class FrazilTableFactory
    implements DynamicTableSinkFactory, DynamicTableSourceFactory {
  static final String IDENTIFIER = "frazil";
  private static final Logger LOG = LoggerFactory.getLogger(FrazilTableFactory.class);

  private static final String STATEMENT_OPTIONS =
      "(dirty|flink-maintenance|lookup|maintenance|rate-limit|scan|sink|snapshot-property)\\..*";

  /** The options without a dot that describe a table, whoever writes to it. */
  private static final Set<String> TABLE_OPTIONS =
      Set.of("format-version", "location", "upsert-keys", "upsert-mode", Definitions.PARTITIONING);

  /** Null where each table's options name its catalog. */
  private final FrazilCatalog catalog;

  /** For Flink's service loader. */
  public FrazilTableFactory() {
    this(null);
  }

  FrazilTableFactory(FrazilCatalog catalog) {
    this.catalog = catalog;
  }

  private record Found(
      FrazilCatalog catalog, ObjectPath path, String name, Map<String, String> options) {}

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    try {
      if (catalog == null
          && context.getCatalogTable().getOptions().containsKey(WritePlan.MESSAGE_FORMAT)) {
        return messageSink(context);
      }
      Found found = find(context, context.getCatalogTable().getOptions());
      found.options().remove(FactoryUtil.SOURCE_PARALLELISM.key());
      // As in the official sink, a job's setting never turns an INSERT INTO into an overwrite.
      if (found.options().keySet().stream().noneMatch(SqlSink.OVERWRITE::equalsIgnoreCase)) {
        found.options().put(SqlSink.OVERWRITE, "false");
      }
      return new SqlSink(
          found.catalog().whole(found.path()),
          found.name(),
          context.getCatalogTable().getResolvedSchema(),
          TableSink.withSettings(found.options(), context.getConfiguration()),
          context.getConfiguration());
    } catch (RuntimeException e) {
      return new FailedTable(e);
    }
  }

  /** The declared columns are those of the messages, so no table is created from them. */
  private static DynamicTableSink messageSink(Context context) {
    ResolvedCatalogTable declared = context.getCatalogTable();
    if (declared.getResolvedSchema().getPrimaryKey().isPresent()) {
      throw new FrazilException.InvalidArgument(
          "A sink of messages has no PRIMARY KEY; name the table's key in `upsert-keys`");
    }
    Map<String, String> options = new HashMap<>(declared.getOptions());
    options.remove("connector");
    FrazilCatalog owner = takeCatalog(options, context);
    boolean isNamedByOptions =
        WritePlan.TABLE_TEMPLATES.stream().anyMatch(options::containsKey)
            && !options.containsKey("catalog-database")
            && !options.containsKey("catalog-table");
    TableHandle table = owner.whole(takePath(options, context.getObjectIdentifier()));
    return new SqlMessageSink(
        isNamedByOptions ? table.sibling("") : table,
        isNamedByOptions ? "dynamic" : owner.getName() + "." + table,
        FlinkTypes.rowType(declared.getResolvedSchema()),
        TableSink.withSettings(options, context.getConfiguration()));
  }

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    if (catalog != null && context.isTemporary()) {
      // To merge two scans Flink makes their source again, and then asks the catalog in the table's
      // name even for a temporary table, which is not in that catalog.
      String connector = context.getCatalogTable().getOptions().get("connector");
      return FactoryUtil.discoverFactory(
              context.getClassLoader(), DynamicTableSourceFactory.class, connector)
          .createDynamicTableSource(context);
    }
    try {
      if (context.getCatalogTable().getOptions().containsKey(WritePlan.MESSAGE_FORMAT)) {
        throw new FrazilException.InvalidArgument(
            "A table with `message.format` is only a sink; read the Iceberg table through a catalog");
      }
      Found found = find(context, ScanHints.optionsOf(context));
      TableHandle table = found.catalog().table(found.path());
      SqlSource source =
          new SqlSource(
              table,
              MetadataTables.reading(found.path().getObjectName()),
              found.name(),
              context.getCatalogTable().getResolvedSchema(),
              ReadOptions.of(found.options(), context.getConfiguration()),
              context.getConfiguration());
      Replacement.noteRead(source, table);
      return source;
    } catch (RuntimeException e) {
      return new FailedTable(e);
    }
  }

  private Found find(Context context, Map<String, String> given) {
    ResolvedCatalogTable declared = context.getCatalogTable();
    ObjectIdentifier id = context.getObjectIdentifier();
    Map<String, String> options = new HashMap<>(given);
    options.remove("connector");
    FrazilCatalog owner = catalog;
    ObjectPath path = id.toObjectPath();
    String like = options.remove(Origin.OPTION);
    if (owner == null && like != null) {
      Origin origin = Origin.parse(like);
      owner =
          options.containsKey("catalog-name") ? takeCatalog(options, context) : origin.catalog();
      path = origin.path();
    } else if (owner == null) {
      owner = takeCatalog(options, context);
      path = takePath(options, id);
      createIfMissing(owner, path, declared, options);
      options.remove("location");
    }
    options.remove(Definitions.PARTITIONING);
    return new Found(owner, path, owner.getName() + "." + owner.table(path), options);
  }

  /** Removes the options that name the table. */
  private static ObjectPath takePath(Map<String, String> options, ObjectIdentifier id) {
    return new ObjectPath(
        Objects.requireNonNullElse(options.remove("catalog-database"), id.getDatabaseName()),
        Objects.requireNonNullElse(options.remove("catalog-table"), id.getObjectName()));
  }

  /** Removes the options that describe the catalog. */
  private static FrazilCatalog takeCatalog(Map<String, String> options, Context context) {
    String name = options.remove("catalog-name");
    if (name == null) {
      throw new FrazilException.InvalidArgument("'connector'='frazil' needs `catalog-name`");
    }
    Map<String, String> own = new HashMap<>(Catalog.propertiesAmong(options));
    FrazilCatalog.FLINK_OPTIONS.stream()
        .filter(options::containsKey)
        .forEach(key -> own.put(key, options.get(key)));
    options.keySet().removeAll(own.keySet());
    FrazilCatalog owner = new FrazilCatalog(name, own, context.getConfiguration());
    owner.open();
    return owner;
  }

  private static void createIfMissing(
      FrazilCatalog catalog,
      ObjectPath path,
      ResolvedCatalogTable declared,
      Map<String, String> options) {
    if (catalog.tableExists(path)) {
      return;
    }
    // Write options come with every statement, and are checked there.
    Map<String, String> properties = new HashMap<>(options);
    properties
        .keySet()
        .removeIf(
            key ->
                !key.contains(".") ? !TABLE_OPTIONS.contains(key) : key.matches(STATEMENT_OPTIONS));
    try {
      catalog.ensureDatabase(path.getDatabaseName());
      catalog.whole(path).create(Definitions.toIceberg(declared, properties));
    } catch (FrazilException.AlreadyExists e) {
      LOG.debug("Another job created {} first", path, e);
    }
  }

  @Override
  public String factoryIdentifier() {
    return IDENTIFIER;
  }

  /** The core checks the options. */
  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }
}
