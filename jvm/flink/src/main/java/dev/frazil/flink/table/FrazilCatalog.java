package dev.frazil.flink.table;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.ViewDefinition;
import dev.frazil.flink.procedure.Signatures;
import dev.frazil.flink.procedure.TableProcedure;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.catalog.CatalogBaseTable;
import org.apache.flink.table.catalog.CatalogDatabase;
import org.apache.flink.table.catalog.CatalogDatabaseImpl;
import org.apache.flink.table.catalog.CatalogPartitionSpec;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.ResolvedCatalogTable;
import org.apache.flink.table.catalog.ResolvedCatalogView;
import org.apache.flink.table.catalog.TableChange;
import org.apache.flink.table.catalog.exceptions.DatabaseAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotEmptyException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotExistException;
import org.apache.flink.table.catalog.exceptions.ProcedureNotExistException;
import org.apache.flink.table.catalog.exceptions.TableAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.TableNotExistException;
import org.apache.flink.table.catalog.exceptions.TableNotPartitionedException;
import org.apache.flink.table.factories.Factory;

/** An Iceberg catalog's namespaces, tables and views. The default database always exists. */
final class FrazilCatalog extends TablesOnlyCatalog {
  /** The options that only Flink reads. */
  static final Set<String> FLINK_OPTIONS =
      Set.of("default-database", "base-namespace", "property-version");

  /** The databases of procedures. The official name is a keyword in Flink, so there is another. */
  private static final Set<String> SYSTEM = Set.of("system", "sys");

  private static final Pattern NAME_PART = Pattern.compile("`([^`]*)`|([^.`]+)");

  private final Map<String, String> properties;
  private final List<String> base;
  private Catalog catalog;

  FrazilCatalog(String name, Map<String, String> options, ReadableConfig configuration) {
    super(name, options.getOrDefault("default-database", "default"));
    String baseNamespace = options.getOrDefault("base-namespace", "");
    base = baseNamespace.isEmpty() ? List.of() : List.of(baseNamespace.split("\\.", -1));
    properties = HadoopSettings.of(configuration);
    properties.put("catalog-name", name);
    properties.putAll(options);
    properties.keySet().removeAll(FLINK_OPTIONS);
  }

  /** Flink adds the options, secrets too, to what a factory throws. So they are checked here. */
  @Override
  public void open() {
    catalog = Catalog.of(properties);
  }

  private List<String> namespace(String database) {
    List<String> namespace = new ArrayList<>(base);
    namespace.add(database);
    return namespace;
  }

  TableHandle table(ObjectPath path) {
    return catalog.table(
        namespace(path.getDatabaseName()), MetadataTables.tableOf(path.getObjectName()));
  }

  /** The table of a statement that cannot be for a metadata table. */
  TableHandle whole(ObjectPath path) {
    if (MetadataTables.reading(path.getObjectName()).isMetadataTable()) {
      throw new FrazilException.InvalidArgument(
          path + " is the name of a metadata table, which can only be read");
    }
    return table(path);
  }

  void ensureDatabase(String name) {
    try {
      if (!catalog.namespaceExists(namespace(name))) {
        catalog.createNamespace(namespace(name), Map.of());
      }
    } catch (FrazilException.AlreadyExists expected) {
      // That is all that was wanted.
    }
  }

  @Override
  public Optional<Factory> getFactory() {
    return Optional.of(new FrazilTableFactory(this));
  }

  @Override
  public List<String> listProcedures(String database) {
    return SYSTEM.contains(database)
        ? Arrays.stream(Procedure.values())
            .filter(Procedure::isInFlink)
            .map(Procedure::label)
            .toList()
        : List.of();
  }

  @Override
  public TableProcedure getProcedure(ObjectPath path) throws ProcedureNotExistException {
    return Procedure.named(path.getObjectName())
        .filter(procedure -> procedure.isInFlink() && SYSTEM.contains(path.getDatabaseName()))
        .map(procedure -> Signatures.of(procedure, this::tableNamed))
        .orElseThrow(() -> new ProcedureNotExistException(getName(), path));
  }

  private TableHandle tableNamed(String name) {
    List<String> parts =
        NAME_PART.matcher(name).results().map(m -> m.group(m.group(1) == null ? 2 : 1)).toList();
    int last = parts.size() - 1;
    if (last < 0 || last > 2 || (last == 2 && !parts.get(0).equals(getName()))) {
      throw new FrazilException.InvalidArgument(
          "`table` must be db.table in the catalog %s, not '%s'".formatted(getName(), name));
    }
    return whole(
        new ObjectPath(last == 0 ? getDefaultDatabase() : parts.get(last - 1), parts.get(last)));
  }

  @Override
  public List<String> listDatabases() {
    Set<String> names = new TreeSet<>(Set.of(getDefaultDatabase()));
    if (base.isEmpty() || catalog.namespaceExists(base)) {
      names.addAll(catalog.listNamespaces(base));
    }
    return List.copyOf(names);
  }

  @Override
  public boolean databaseExists(String name) {
    return name.equals(getDefaultDatabase()) || catalog.namespaceExists(namespace(name));
  }

  @Override
  public CatalogDatabase getDatabase(String name) throws DatabaseNotExistException {
    Optional<Map<String, String>> found = catalog.loadNamespace(namespace(name));
    if (found.isEmpty() && !name.equals(getDefaultDatabase())) {
      throw new DatabaseNotExistException(getName(), name);
    }
    Map<String, String> stored = new HashMap<>(found.orElse(Map.of()));
    String comment = stored.remove("comment");
    return new CatalogDatabaseImpl(stored, comment);
  }

  @Override
  public void createDatabase(String name, CatalogDatabase database, boolean ignoreIfExists)
      throws DatabaseAlreadyExistException {
    try {
      catalog.createNamespace(namespace(name), stored(database));
    } catch (FrazilException.AlreadyExists e) {
      if (!ignoreIfExists) {
        throw new DatabaseAlreadyExistException(getName(), name, e);
      }
    }
  }

  private static Map<String, String> stored(CatalogDatabase database) {
    Map<String, String> stored = new HashMap<>(database.getProperties());
    if (database.getComment() != null && !database.getComment().isEmpty()) {
      stored.put("comment", database.getComment());
    }
    return stored;
  }

  @Override
  public void alterDatabase(String name, CatalogDatabase database, boolean ignoreIfNotExists)
      throws DatabaseNotExistException {
    try {
      catalog.alterNamespace(namespace(name), stored(database));
    } catch (FrazilException.NoSuchNamespace e) {
      if (!ignoreIfNotExists) {
        throw new DatabaseNotExistException(getName(), name, e);
      }
    }
  }

  @Override
  public void dropDatabase(String name, boolean ignoreIfNotExists, boolean cascade)
      throws DatabaseNotExistException, DatabaseNotEmptyException {
    try {
      catalog.dropNamespace(namespace(name));
    } catch (FrazilException.NamespaceNotEmpty e) {
      if (cascade) {
        throw new FrazilException.Unsupported(
            "CASCADE is not supported, since it would delete the files of every table in %s. Drop the tables first"
                .formatted(name));
      }
      throw new DatabaseNotEmptyException(getName(), name, e);
    } catch (FrazilException.NoSuchNamespace e) {
      if (!ignoreIfNotExists) {
        throw new DatabaseNotExistException(getName(), name, e);
      }
    }
  }

  /** Flink counts views as tables. */
  @Override
  public List<String> listTables(String database) throws DatabaseNotExistException {
    return list(
        database,
        namespace ->
            Stream.concat(
                    catalog.listTables(namespace).stream(), catalog.listViews(namespace).stream())
                .distinct()
                .toList());
  }

  @Override
  public List<String> listViews(String database) throws DatabaseNotExistException {
    return list(database, catalog::listViews);
  }

  private List<String> list(String database, UnaryOperator<List<String>> names)
      throws DatabaseNotExistException {
    try {
      return names.apply(namespace(database));
    } catch (FrazilException.NoSuchNamespace e) {
      if (database.equals(getDefaultDatabase())) {
        return List.of();
      }
      throw new DatabaseNotExistException(getName(), database, e);
    }
  }

  @Override
  public boolean tableExists(ObjectPath path) {
    return table(path).exists() || view(path).isPresent();
  }

  private Optional<ViewDefinition> view(ObjectPath path) {
    return MetadataTables.reading(path.getObjectName()).isMetadataTable()
        ? Optional.empty()
        : table(path).loadView(Views.DIALECT);
  }

  @Override
  public CatalogBaseTable getTable(ObjectPath path) throws TableNotExistException {
    try {
      Reading reading = MetadataTables.reading(path.getObjectName());
      return Definitions.toFlink(
          reading.isMetadataTable()
              ? MetadataTables.define(table(path), reading)
              : table(path).load(),
          Origin.of(this, path));
    } catch (FrazilException.NoSuchTable e) {
      return view(path)
          .map(
              view ->
                  Views.toFlink(
                      view, getName(), namespace(path.getDatabaseName()), path.getFullName()))
          .orElseThrow(() -> new TableNotExistException(getName(), path, e));
    }
  }

  @Override
  public void createTable(ObjectPath path, CatalogBaseTable table, boolean ignoreIfExists)
      throws TableAlreadyExistException, DatabaseNotExistException {
    if (table.getOptions().containsKey("connector")
        && !table.getOptions().containsKey(Origin.OPTION)) {
      throw new FrazilException.Unsupported(
          "A Frazil catalog holds only Iceberg tables and views. Create a table with a `connector` as TEMPORARY or in another catalog.");
    } else if (table instanceof ResolvedCatalogTable declared) {
      Definitions.requireStorable(declared);
    }
    String database = path.getDatabaseName();
    if (database.equals(getDefaultDatabase())) {
      ensureDatabase(database);
    } else if (!databaseExists(database)) {
      throw new DatabaseNotExistException(getName(), database);
    }
    Map<String, String> options = new HashMap<>(table.getOptions());
    options.keySet().removeAll(List.of("connector", Origin.OPTION));
    try {
      if (table instanceof ResolvedCatalogView view) {
        whole(path).createView(Views.toIceberg(view, namespace(database)), false);
      } else {
        whole(path).create(Definitions.toIceberg((ResolvedCatalogTable) table, options));
      }
    } catch (FrazilException.AlreadyExists e) {
      if (!ignoreIfExists) {
        throw new TableAlreadyExistException(getName(), path, e);
      }
    }
  }

  @Override
  public List<CatalogPartitionSpec> listPartitions(ObjectPath path)
      throws TableNotPartitionedException {
    return MetadataTables.partitions(whole(path))
        .orElseThrow(() -> new TableNotPartitionedException(getName(), path));
  }

  @Override
  public void alterTable(
      ObjectPath path, CatalogBaseTable table, List<TableChange> changes, boolean ignoreIfNotExists)
      throws TableNotExistException {
    change(
        path,
        ignoreIfNotExists,
        found -> found.alter(changes.stream().flatMap(Changes::of).toList()));
  }

  /** {@code ALTER VIEW ... AS} comes here. SQL alters a table with a list of changes. */
  @Override
  public void alterTable(ObjectPath path, CatalogBaseTable table, boolean ignoreIfNotExists)
      throws TableNotExistException {
    if (!(table instanceof ResolvedCatalogView view)) {
      throw new UnsupportedOperationException(
          "A Frazil catalog alters a table only with a list of changes");
    } else if (view(path).isPresent()) {
      whole(path).createView(Views.toIceberg(view, namespace(path.getDatabaseName())), true);
    } else if (!ignoreIfNotExists) {
      throw new TableNotExistException(getName(), path);
    }
  }

  @Override
  public void renameTable(ObjectPath path, String name, boolean ignoreIfNotExists)
      throws TableNotExistException, TableAlreadyExistException {
    try {
      change(
          path,
          ignoreIfNotExists,
          found -> {
            if (!found.exists() && view(path).isPresent()) {
              found.renameView(namespace(path.getDatabaseName()), name);
            } else {
              found.rename(namespace(path.getDatabaseName()), name);
            }
          });
    } catch (FrazilException.AlreadyExists e) {
      throw new TableAlreadyExistException(
          getName(), new ObjectPath(path.getDatabaseName(), name), e);
    }
  }

  @Override
  public void dropTable(ObjectPath path, boolean ignoreIfNotExists) throws TableNotExistException {
    change(
        path,
        ignoreIfNotExists,
        found -> {
          Replacement.refuseIfRead(found);
          try {
            found.dropWithOwnFiles();
          } catch (FrazilException.NoSuchTable e) {
            if (!found.dropView()) {
              throw e;
            }
          }
        });
  }

  private void change(ObjectPath path, boolean ignoreIfNotExists, Consumer<TableHandle> action)
      throws TableNotExistException {
    try {
      action.accept(whole(path));
    } catch (FrazilException.NoSuchTable e) {
      if (!ignoreIfNotExists) {
        throw new TableNotExistException(getName(), path, e);
      }
    }
  }
}
