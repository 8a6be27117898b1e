package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.SupportsCatalogOptions;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** The format {@code frazil}. Its path is a table's location if it has a slash, else its name. */
public final class FrazilProvider implements DataSourceRegister, SupportsCatalogOptions {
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

  /** Not used: a table knows its own schema. */
  @Override
  public StructType inferSchema(CaseInsensitiveStringMap options) {
    return null;
  }

  /** Streaming queries come here. Batch queries go through the catalog. */
  @Override
  public Table getTable(StructType schema, Transform[] partitioning, Map<String, String> options) {
    return new FrazilTable(target(new CaseInsensitiveStringMap(options)), false);
  }

  @Override
  public Identifier extractIdentifier(CaseInsensitiveStringMap options) {
    return target(options);
  }

  @Override
  public String extractCatalog(CaseInsensitiveStringMap options) {
    String catalog = target(options).catalog();
    if (catalog.equals(PathTables.NAME)) {
      SparkSession.active().conf().set(CATALOGS + catalog, PathTables.class.getName());
    }
    return catalog;
  }

  @Override
  public Optional<String> extractTimeTravelVersion(CaseInsensitiveStringMap options) {
    return Optional.ofNullable(options.get("versionAsOf"));
  }

  @Override
  public Optional<String> extractTimeTravelTimestamp(CaseInsensitiveStringMap options) {
    return Optional.ofNullable(options.get("timestampAsOf"));
  }

  private static Target target(CaseInsensitiveStringMap options) {
    String path = options.get("path");
    if (path == null || path.isEmpty()) {
      throw new FrazilException.InvalidArgument(
          "The format frazil needs a `path`: a table's location, or catalog.db.table");
    }
    Target target = path.contains("/") ? PathTables.at(path) : named(path);
    for (String option : List.of("changelog", "snapshot-id", "as-of-timestamp", "tag", "branch")) {
      target = options.containsKey(option) ? target.with(option, options.get(option)) : target;
    }
    if ("evolve".equalsIgnoreCase(options.get("schema-sync"))
        || Stream.of("mergeSchema", "merge-schema")
            .map(options::get)
            .anyMatch(Boolean::parseBoolean)) {
      return target.taking(Target.Rows.DEFINING);
    }
    boolean asGiven =
        Stream.of("change-type-column", "upsert-order-by").anyMatch(options::containsKey)
            || !options.getOrDefault("dirty.policy", "fail").equalsIgnoreCase("fail");
    return asGiven ? target.taking(Target.Rows.AS_GIVEN) : target;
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

  private static Target named(String name) {
    FullName full = FullName.of(parts(name));
    String catalog = full.catalog();
    Identifier identifier = full.identifier();
    Map<String, String> conf = SessionOptions.all();
    if (OFFICIAL.contains(conf.getOrDefault(CATALOGS + catalog, ""))) {
      return likeOfficial(catalog, conf).find(identifier).servedBy(PathTables.NAME);
    }
    if (full.ours() != null) {
      return full.ours().find(identifier);
    }
    throw new FrazilException.InvalidArgument(
        "The table %s is in the catalog %s, which is neither a %s nor Iceberg's SparkCatalog"
            .formatted(name, catalog, FrazilCatalog.class.getName()));
  }

  /** A catalog of ours with the settings of an official one. */
  private static FrazilCatalog likeOfficial(String name, Map<String, String> conf) {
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
