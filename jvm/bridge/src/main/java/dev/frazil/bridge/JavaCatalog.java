package dev.frazil.bridge;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.BaseMetadataTable;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.MetadataUpdateParser;
import org.apache.iceberg.PartitionSpecParser;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.Transaction;
import org.apache.iceberg.UpdateRequirementParser;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.catalog.ViewCatalog;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.NamespaceNotEmptyException;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NoSuchViewException;

/**
 * Runs the core's requests on a catalog of Iceberg Java. It is loaded only for such a catalog, and
 * passes Iceberg nothing but strings, so it links against the plain jars and the shaded ones alike.
 */
final class JavaCatalog {
  /**
   * The open catalogs, by their properties. Their pools and logins are costly to make, so they are
   * never closed, like the engines' own catalogs.
   */
  private static final Map<Map<String, String>, Catalog> OPEN = new ConcurrentHashMap<>();

  private final Catalog catalog;
  private final Json request;
  private final Namespace namespace;

  private JavaCatalog(Json request) {
    this.request = request;
    catalog = OPEN.computeIfAbsent(request.get("catalog").strings(), JavaCatalog::open);
    namespace = namespace(request.get("namespace"));
  }

  static Namespace namespace(Json levels) {
    return Namespace.of(levels.list(Json::string).toArray(String[]::new));
  }

  private static Catalog open(Map<String, String> all) {
    Map<String, String> properties = new HashMap<>(all);
    properties.keySet().removeIf(key -> key.startsWith("hadoop."));
    String name = Objects.requireNonNullElse(properties.remove("catalog-name"), "frazil");
    boolean hasHadoop = Host.hasClass("org.apache.hadoop.conf.Configuration");
    return CatalogUtil.buildIcebergCatalog(name, properties, hasHadoop ? HadoopConf.of(all) : null);
  }

  static Object answer(Json request) throws Host.Failure {
    try {
      return new JavaCatalog(request).run();
    } catch (NoSuchTableException | NoSuchViewException e) {
      throw new Host.Failure("NoSuchTable", e);
    } catch (NoSuchNamespaceException e) {
      throw new Host.Failure("NoSuchNamespace", e);
    } catch (AlreadyExistsException e) {
      throw new Host.Failure("AlreadyExists", e);
    } catch (NamespaceNotEmptyException e) {
      throw new Host.Failure("NamespaceNotEmpty", e);
    } catch (CommitFailedException e) {
      throw new Host.Failure("CommitFailed", e);
    } catch (IllegalArgumentException e) {
      throw new Host.Failure("InvalidArgument", e);
    } catch (UnsupportedOperationException e) {
      throw new Host.Failure("Unsupported", e);
    }
  }

  private Object run() throws Host.Failure {
    String op = request.get("op").string();
    switch (op) {
      case "list-namespaces" -> {
        List<Namespace> children = namespaces().listNamespaces(namespace);
        return children.stream().map(child -> child.level(child.length() - 1)).toList();
      }
      case "load-namespace" -> {
        Map<String, String> properties =
            new HashMap<>(namespaces().loadNamespaceMetadata(namespace));
        properties.values().removeIf(Objects::isNull);
        return properties;
      }
      case "list-tables" -> {
        List<TableIdentifier> tables = catalog.listTables(namespace);
        // Hive lists a namespace that does not exist as an empty one.
        if (tables.isEmpty() && catalog instanceof SupportsNamespaces namespaces) {
          namespaces.loadNamespaceMetadata(namespace);
        }
        return tables.stream().map(TableIdentifier::name).toList();
      }
      case "load-table" -> {
        TableMetadata metadata = operations().current();
        return Json.object(
            "location", location(metadata), "metadata", TableMetadataParser.toJson(metadata));
      }
      case "create-namespace" ->
          namespaces().createNamespace(namespace, request.get("properties").strings());
      case "drop-namespace" -> {
        if (!namespaces().dropNamespace(namespace)) {
          throw new NoSuchNamespaceException("Namespace does not exist: %s", namespace);
        }
      }
      case "alter-namespace" -> alterNamespace();
      case "create-table" -> builder().create();
      case "stage-table" -> {
        return TableMetadataParser.toJson(operations(builder().createTransaction()).current());
      }
      case "publish-table" -> publish();
      case "rename-table" ->
          catalog.renameTable(
              table(),
              TableIdentifier.of(
                  namespace(request.get("to-namespace")), request.get("to").string()));
      case "drop-table" -> {
        if (!catalog.dropTable(table(), request.get("purge").bool())) {
          throw new NoSuchTableException("Table does not exist: %s", table());
        }
      }
      case "commit" -> commit();
      case "register-table" -> catalog.registerTable(table(), request.get("file").string());
      case "has-views" -> {
        return catalog instanceof ViewCatalog;
      }
      default -> {
        return new JavaViews((ViewCatalog) catalog, request).run(op);
      }
    }
    return null;
  }

  private SupportsNamespaces namespaces() {
    if (catalog instanceof SupportsNamespaces namespaces) {
      return namespaces;
    }
    throw new UnsupportedOperationException(catalog.getClass().getName() + " has no namespaces");
  }

  private TableIdentifier table() {
    return TableIdentifier.of(namespace, request.get("name").string());
  }

  private TableOperations operations() {
    if (catalog.loadTable(table()) instanceof HasTableOperations table
        && !(table instanceof BaseMetadataTable)) {
      return table.operations();
    }
    throw new NoSuchTableException("%s is not a table of data", table());
  }

  private static String location(TableMetadata metadata) {
    return String.valueOf(metadata.metadataFileLocation());
  }

  private void alterNamespace() {
    Map<String, String> updates = request.get("updates").strings();
    Set<String> removals = new HashSet<>(request.get("removals").list(Json::string));
    if (!updates.isEmpty()) {
      namespaces().setProperties(namespace, updates);
    }
    if (!removals.isEmpty()) {
      namespaces().removeProperties(namespace, removals);
    }
  }

  private static TableOperations operations(Transaction transaction) {
    return ((HasTableOperations) transaction.table()).operations();
  }

  /**
   * Creates a staged table, through a new create transaction. That assigns the same field ids as
   * the staging transaction did, so only the table's UUID has to be carried over.
   */
  private void publish() throws Host.Failure {
    TableMetadata staged = TableMetadataParser.fromJson(request.get("metadata").string());
    Map<String, String> properties = new HashMap<>(staged.properties());
    properties.put("format-version", Integer.toString(staged.formatVersion()));
    Transaction transaction =
        catalog
            .buildTable(table(), staged.schema())
            .withPartitionSpec(staged.spec())
            .withLocation(staged.location())
            .withProperties(properties)
            .createTransaction();
    TableMetadata base = operations(transaction).current();
    operations(transaction)
        .commit(base, updated(TableMetadata.buildFrom(base).assignUUID(staged.uuid())));
    swap(transaction::commitTransaction);
  }

  private Catalog.TableBuilder builder() {
    Schema schema = SchemaParser.fromJson(request.get("schema").string());
    return catalog
        .buildTable(table(), schema)
        .withPartitionSpec(
            PartitionSpecParser.fromJson(schema, request.get("partition-spec").string()))
        .withLocation(request.get("location").string())
        .withProperties(request.get("properties").strings());
  }

  private void commit() throws Host.Failure {
    TableOperations operations = operations();
    TableMetadata base = operations.current();
    String expected = request.get("base").string();
    if (!location(base).equals(expected)) {
      throw new CommitFailedException("%s is no longer the newest version", expected);
    }
    for (String requirement : request.get("requirements").list(Json::string)) {
      UpdateRequirementParser.fromJson(requirement).validate(base);
    }
    TableMetadata updated = updated(TableMetadata.buildFrom(base));
    swap(() -> operations.commit(base, updated));
  }

  private TableMetadata updated(TableMetadata.Builder builder) {
    for (String update : request.get("updates").list(Json::string)) {
      MetadataUpdateParser.fromJson(update).applyTo(builder);
    }
    return builder.build();
  }

  private static void swap(Runnable commit) throws Host.Failure {
    try {
      commit.run();
    } catch (CommitFailedException | AlreadyExistsException e) {
      throw e;
    } catch (RuntimeException | LinkageError e) {
      throw new Host.Failure("CommitStateUnknown", e);
    }
  }
}
