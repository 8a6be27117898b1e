package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.WritePlan;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.SessionConfigSupport;
import org.apache.spark.sql.connector.catalog.SupportsCatalogOptions;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.execution.streaming.Sink;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.streaming.OutputMode;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** The format {@code frazil}. Its path is a table's location if it has a slash, else its name. */
public class FrazilProvider extends SinkProvider
    implements DataSourceRegister, SupportsCatalogOptions, SessionConfigSupport {
  static final String NAME = "frazil";
  private static final String CATALOGS = "spark.sql.catalog.";
  private static final Set<String> OFFICIAL =
      Set.of(
          "org.apache.iceberg.spark.SparkCatalog", "org.apache.iceberg.spark.SparkSessionCatalog");

  /** For Spark's service loader. */
  public FrazilProvider() {}

  @Override
  public String shortName() {
    return NAME;
  }

  @Override
  public String keyPrefix() {
    return SessionOptions.FORMAT;
  }

  /** Lets a job give a schema, as it can officially. The table's own is used. */
  @Override
  public boolean supportsExternalMetadata() {
    return true;
  }

  /** Not used: a table knows its own schema. */
  @Override
  public StructType inferSchema(CaseInsensitiveStringMap options) {
    return null;
  }

  /** Streaming queries come here. Batch queries go through the catalog. */
  @Override
  public Table getTable(StructType schema, Transform[] partitioning, Map<String, String> options) {
    CaseInsensitiveStringMap all = new CaseInsensitiveStringMap(options);
    return all.containsKey(WritePlan.MESSAGE_FORMAT)
        ? new MessageTable(path(all))
        : new FrazilTable(target(all), false);
  }

  static Target target(CaseInsensitiveStringMap options) {
    FullName name = name(options);
    PathTables catalog = name.catalog().equals(PathTables.NAME) ? new PathTables() : name.ours();
    return catalog.target(name.identifier());
  }

  /** Spark asks for this if the table takes no streams. */
  @Override
  Sink sink(Map<String, String> parameters, List<String> partitionColumns, OutputMode mode) {
    CaseInsensitiveStringMap options = new CaseInsensitiveStringMap(parameters);
    if (!options.containsKey(WritePlan.MESSAGE_FORMAT)) {
      throw new FrazilException.InvalidArgument(path(options) + " cannot be written to");
    }
    if (mode.equals(OutputMode.Complete()) || !partitionColumns.isEmpty()) {
      throw new FrazilException.InvalidArgument(
          "A stream of messages has neither the output mode `complete` nor `partitionBy`; see `message.partitioning`");
    }
    return new MessageTable(path(options)).write(parameters);
  }

  @Override
  public Identifier extractIdentifier(CaseInsensitiveStringMap options) {
    return name(options).identifier();
  }

  @Override
  public String extractCatalog(CaseInsensitiveStringMap options) {
    String catalog = name(options).catalog();
    if (catalog.equals(PathTables.NAME)) {
      SparkSession.active().conf().set(CATALOGS + catalog, PathTables.class.getName());
    }
    return catalog;
  }

  @Override
  public Optional<String> extractTimeTravelVersion(CaseInsensitiveStringMap options) {
    return Optional.ofNullable(options.get(Target.VERSION_AS_OF));
  }

  @Override
  public Optional<String> extractTimeTravelTimestamp(CaseInsensitiveStringMap options) {
    return Optional.ofNullable(options.get(Target.TIMESTAMP_AS_OF));
  }

  private static String path(CaseInsensitiveStringMap options) {
    SessionOptions.refuseOwnPrefix();
    String path = options.get("path");
    if (path == null || path.isEmpty()) {
      throw new FrazilException.InvalidArgument(
          "The format frazil needs a `path`: a table's location, or catalog.db.table");
    }
    return path;
  }

  /** Spark often keeps only the text of an identifier, so that text says everything. */
  private static FullName name(CaseInsensitiveStringMap options) {
    String path = path(options);
    if (options.containsKey(WritePlan.MESSAGE_FORMAT)) {
      return new FullName(PathTables.NAME, MessageTable.identifier(path));
    }
    FullName name =
        path.contains("/")
            ? new FullName(PathTables.NAME, Identifier.of(new String[0], path))
            : named(path);
    Map<String, String> labels = Labels.among(options);
    if (rows(options) != Target.Rows.FITTED) {
      labels.put(Labels.ROWS, rows(options).name());
    }
    return new FullName(name.catalog(), Labels.attach(name.identifier(), labels));
  }

  private static Target.Rows rows(CaseInsensitiveStringMap options) {
    if ("evolve".equalsIgnoreCase(options.get("schema-sync"))
        || Stream.of("mergeSchema", "merge-schema")
            .map(options::get)
            .anyMatch(Boolean::parseBoolean)) {
      return Target.Rows.DEFINING;
    }
    boolean asGiven =
        Stream.of("change-type-column", "upsert-order-by").anyMatch(options::containsKey)
            || !options.getOrDefault("dirty.policy", "fail").equalsIgnoreCase("fail");
    return asGiven ? Target.Rows.AS_GIVEN : Target.Rows.FITTED;
  }

  static List<String> parts(String name) {
    try {
      var parser = SparkSession.active().sessionState().sqlParser();
      return Line.toJava(parser.parseMultipartIdentifier(name));
    } catch (ParseException e) {
      throw new FrazilException.InvalidArgument(
          "'" + name + "' is neither a path nor a table name");
    }
  }

  private static FullName named(String name) {
    FullName full = FullName.of(parts(name));
    String catalog = full.catalog();
    if (isOfficial(catalog)) {
      String[] levels =
          Stream.concat(Stream.of(catalog), Stream.of(full.identifier().namespace()))
              .toArray(String[]::new);
      return new FullName(PathTables.NAME, Identifier.of(levels, full.identifier().name()));
    }
    if (full.ours() != null) {
      return full;
    }
    throw new FrazilException.InvalidArgument(
        "The table %s is in the catalog %s, which is neither a %s nor Iceberg's SparkCatalog"
            .formatted(name, catalog, FrazilCatalog.class.getName()));
  }

  /** The catalog of this name, which is one of ours or an official one. */
  static FrazilCatalog catalog(String name) {
    if (isOfficial(name)) {
      return likeOfficial(name);
    }
    FrazilCatalog ours =
        SessionOptions.all().containsKey(CATALOGS + name) ? new FullName(name, null).ours() : null;
    if (ours == null) {
      throw new FrazilException.InvalidArgument(
          "The options name the tables, so the path must be an Iceberg catalog's name or a warehouse's location, and not '%s'"
              .formatted(name));
    }
    return ours;
  }

  private static boolean isOfficial(String catalog) {
    return OFFICIAL.contains(SessionOptions.all().getOrDefault(CATALOGS + catalog, ""));
  }

  /** A catalog of ours with the settings of an official one. */
  static FrazilCatalog likeOfficial(String name) {
    if (!isOfficial(name)) {
      throw new FrazilException.InvalidArgument(name + " is not Iceberg's SparkCatalog");
    }
    Map<String, String> conf = SessionOptions.all();
    String prefix = CATALOGS + name + ".";
    Map<String, String> options =
        conf.keySet().stream()
            .filter(key -> key.startsWith(prefix))
            .collect(Collectors.toMap(key -> key.substring(prefix.length()), conf::get));
    FrazilCatalog catalog =
        name.equals(FullName.SESSION) ? new FrazilSessionCatalog() : new FrazilCatalog();
    catalog.initialize(name, new CaseInsensitiveStringMap(options));
    return catalog;
  }
}
