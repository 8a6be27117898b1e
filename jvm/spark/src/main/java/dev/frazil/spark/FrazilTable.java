package dev.frazil.spark;

import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.spark.read.Predicates;
import dev.frazil.spark.read.SnapshotScan;
import dev.frazil.spark.read.TableScan;
import dev.frazil.spark.read.TableScanBuilder;
import dev.frazil.spark.row.SparkTypes;
import dev.frazil.spark.write.Destination;
import dev.frazil.spark.write.InsertBuilder;
import dev.frazil.spark.write.RowCommand;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.spark.sql.connector.catalog.MetadataColumn;
import org.apache.spark.sql.connector.catalog.SupportsDeleteV2;
import org.apache.spark.sql.connector.catalog.SupportsMetadataColumns;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.SupportsRowLevelOperations;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.RowLevelOperationBuilder;
import org.apache.spark.sql.connector.write.RowLevelOperationInfo;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** An Iceberg table as Spark sees it. */
class FrazilTable
    implements SupportsRead,
        SupportsWrite,
        SupportsMetadataColumns,
        SupportsDeleteV2,
        SupportsRowLevelOperations,
        RowCommand.Subject {
  /** The metadata columns that a changelog shows among its own. */
  static final List<String> CHANGE_COLUMNS =
      List.of("_change_type", "_change_ordinal", "_commit_snapshot_id");

  private final Target target;
  private final TableHandle table;
  private final TableDefinition definition;
  private final TableHandle.Loaded loaded;
  private final boolean inCatalog;

  /** Two of the session's settings, as they were when Spark asked for the table. */
  private final Optional<String> auditBranch;

  private final Map<String, String> formatDefaults;
  private ScanPlan.PlanInfo planInfo;
  private boolean isWritten;

  /** Where the table came from a catalog's cache, or null. */
  private TableCache.Entry cached;

  /** Loads the table. {@code inCatalog} says whether Spark got it from a catalog of ours. */
  FrazilTable(Target target, boolean inCatalog) {
    this(target, load(target), inCatalog);
  }

  private FrazilTable(Target target, TableHandle.Loaded loaded, boolean inCatalog) {
    this.target = target;
    this.table = target.table();
    this.definition = loaded.definition();
    this.loaded = loaded;
    this.inCatalog = inCatalog;
    this.auditBranch = SessionOptions.auditBranch(definition);
    this.formatDefaults = SessionOptions.formatDefaults();
  }

  /** A table whose scans read the entry's snapshot for as long as the entry is valid. */
  static FrazilTable cached(Target target, TableCache.Entry entry) {
    FrazilTable table = new FrazilTable(target, entry.table(), true);
    table.cached = entry;
    return table;
  }

  private static TableHandle.Loaded load(Target target) {
    if (target.rows() == Target.Rows.DEFINING && !target.table().exists()) {
      return new TableHandle.Loaded(
          new TableDefinition(List.of(), List.of(), List.of(), Map.of(), ""), "", null, "");
    }
    return target.table().loadWithState();
  }

  Target target() {
    return target;
  }

  FrazilTable labelled(Map<String, String> labels) {
    FrazilTable other = new FrazilTable(target.labelled(labels), loaded, inCatalog);
    other.isWritten = isWritten;
    return other;
  }

  /** Spark would put the cached rows of an equal table in place of the target of a DELETE. */
  void markAsWritten() {
    isWritten = true;
  }

  /** Whether a change of the table with this UUID may change its rows. */
  boolean follows(String tableUuid) {
    return loaded.uuid().equals(tableUuid) && !target.isFixed();
  }

  boolean hasSessionsAuditBranch() {
    return auditBranch.equals(SessionOptions.auditBranch(definition));
  }

  /** Spark 4 answers from a cached table that has the same name and the same id. */
  @SuppressWarnings("MissingOverride")
  public String id() {
    String view = target.view().isEmpty() ? "" : new TreeMap<>(target.view()).toString();
    return loaded.uuid() + view + auditBranch.map(branch -> "/" + branch).orElse("");
  }

  @Override
  public String name() {
    return target.fullName();
  }

  /** Spark derives {@code columns()} from this, evaluating the defaults. */
  @Override
  @SuppressWarnings("deprecation")
  public StructType schema() {
    if (target.isHead()) {
      return SparkTypes.struct(definition.columns());
    }
    List<Field> columns = new ArrayList<>(planInfo().columns());
    if (planInfo().changelog()) {
      planInfo().metadataColumns().stream()
          .filter(f -> CHANGE_COLUMNS.contains(f.name()))
          .forEach(columns::add);
    }
    return SparkTypes.struct(columns);
  }

  private synchronized ScanPlan.PlanInfo planInfo() {
    if (planInfo == null) {
      // A branch has the table's columns, and a write may be about to make it.
      Map<String, String> options = target.readOptions();
      options.keySet().removeIf(key -> key.equals("branch") && target.isHead());
      planInfo = target.describe(options);
    }
    return planInfo;
  }

  record Metadata(String name, DataType dataType, boolean isNullable) implements MetadataColumn {
    /** Has Spark 4 clear the sequence number of a row that it updates. */
    @SuppressWarnings("MissingOverride")
    public String metadataInJSON() {
      return name.equals("_last_updated_sequence_number")
          ? "{\"__preserve_on_update\":false}"
          : null;
    }
  }

  @Override
  public MetadataColumn[] metadataColumns() {
    if (definition.columns().isEmpty()) {
      return new MetadataColumn[0];
    }
    return planInfo().metadataColumns().stream()
        .filter(f -> !CHANGE_COLUMNS.contains(f.name()) && !f.name().equals("_row_kind"))
        .map(f -> new Metadata(f.name(), SparkTypes.dataType(f.type()), f.nullable()))
        .toArray(MetadataColumn[]::new);
  }

  @Override
  public ScanBuilder newScanBuilder(CaseInsensitiveStringMap given) {
    if (given.getBoolean("changelog", false) && !planInfo().changelog()) {
      throw new FrazilException.InvalidArgument(
          "`changelog` adds columns, so it needs format(\"frazil\").load(...), or the table "
              + name()
              + ".changes");
    }
    // Spark may cache these rows under the table's id, so they are those of the branch in the id.
    Selection selection = select(given.asCaseSensitiveMap(), auditBranch);
    if (cached != null && cached.isValid() && !isWritten && !selection.isExplicit()) {
      long snapshot = Objects.requireNonNullElse(loaded.snapshotId(), -1L);
      return scan(new Selection(selection.options(), snapshot), target.reading(), TableScan::new);
    }
    return scan(
        selection,
        target.reading(),
        selection.snapshot() == null ? TableScan::new : SnapshotScan::new);
  }

  @Override
  public ScanBuilder scan(
      Map<String, String> given, Reading reading, TableScanBuilder.Maker maker) {
    Selection selection = select(given, SessionOptions.auditBranch(definition));
    if (selection.isExplicit() && !selection.options().containsKey("branch")) {
      throw notWritable();
    }
    return scan(selection, reading, maker);
  }

  private ScanBuilder scan(Selection selection, Reading reading, TableScanBuilder.Maker maker) {
    return new TableScanBuilder(table, schema(), selection.options(), reading, maker)
        .at(selection.snapshot())
        .partitioned(!definition.partitioning().isEmpty());
  }

  private Selection select(Map<String, String> given, Optional<String> audited) {
    Selection selection = Selection.of(target, SessionOptions.read(given, formatDefaults));
    if (!selection.isExplicit()) {
      branchToRead(audited).ifPresent(branch -> selection.options().put("branch", branch));
    }
    return selection;
  }

  private Optional<String> branchToRead(Optional<String> audited) {
    return Optional.ofNullable(target.view().get("branch"))
        .or(() -> audited.filter(table::hasReference));
  }

  @Override
  public TableDefinition definition() {
    return definition;
  }

  @Override
  public Transform[] partitioning() {
    return Partitions.toSpark(
        target.reading().isMetadataTable() ? List.of() : definition.partitioning());
  }

  /** Tools such as dbt tell an Iceberg table by these. */
  @Override
  public Map<String, String> properties() {
    Map<String, String> properties = new HashMap<>(definition.properties());
    properties.putAll(Line.TABLE_PROPERTIES);
    properties.put(TableCatalog.PROP_PROVIDER, SessionOptions.FORMAT);
    properties.put(
        "format", "iceberg/" + properties.getOrDefault("write.format.default", "parquet"));
    properties.put("current-snapshot-id", Objects.toString(loaded.snapshotId(), "none"));
    properties.compute(
        "sort-order", (key, stored) -> loaded.sortOrder().isEmpty() ? null : loaded.sortOrder());
    // The official connector shows them in the order of a hash set.
    String keys = String.join(",", new HashSet<>(definition.keys()));
    properties.compute(
        "identifier-fields", (key, stored) -> keys.isEmpty() ? null : "[" + keys + "]");
    properties.put(TableCatalog.PROP_LOCATION, definition.location());
    return properties;
  }

  @Override
  public Set<TableCapability> capabilities() {
    Set<TableCapability> capabilities =
        EnumSet.of(TableCapability.BATCH_READ, TableCapability.MICRO_BATCH_READ);
    if (target.isWritable()) {
      capabilities.addAll(
          Set.of(
              TableCapability.BATCH_WRITE,
              TableCapability.STREAMING_WRITE,
              TableCapability.TRUNCATE,
              TableCapability.OVERWRITE_BY_FILTER,
              TableCapability.OVERWRITE_DYNAMIC));
    }
    if (target.isWritable() && SessionOptions.evolvesSchema(definition)) {
      Line.SCHEMA_EVOLUTION.ifPresent(capabilities::add);
    }
    if (target.rows() == Target.Rows.AS_GIVEN
        || target.rows() == Target.Rows.DEFINING
        || SessionOptions.acceptsAnySchema(definition)) {
      capabilities.add(TableCapability.ACCEPT_ANY_SCHEMA);
    }
    return capabilities;
  }

  @Override
  public WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
    return InsertBuilder.of(destination(info.options().asCaseSensitiveMap()), info);
  }

  @Override
  public Destination destination(Map<String, String> given) {
    requireWritable();
    Map<String, String> all = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    if (!inCatalog) {
      // Spark leaves the format's settings out of the options of a streaming write.
      all.putAll(formatDefaults);
    }
    all.putAll(given);
    Map<String, String> options = SessionOptions.write(all, formatDefaults, definition);
    options.putAll(onBranch(options).view());
    SessionOptions.auditBranch(definition)
        .ifPresent(branch -> options.putIfAbsent("branch", branch));
    if (table.isStaged() && !options.getOrDefault("branch", "main").equals("main")) {
      throw new FrazilException.InvalidArgument(
          "A table cannot be created or replaced on the branch " + options.get("branch"));
    }
    return new Destination(table, definition, options, inCatalog, this::committed);
  }

  /** Adds the branch that the options name. */
  private Target onBranch(Map<String, String> options) {
    return options.containsKey("branch") ? target.with("branch", options.get("branch")) : target;
  }

  void committed(Committer.Result result) {
    if (result.snapshots() > 0) {
      Caches.refresh(() -> table);
    }
  }

  private void requireWritable() {
    if (!target.isWritable()) {
      throw notWritable();
    }
  }

  private FrazilException notWritable() {
    return new FrazilException.InvalidArgument(
        "Only the table "
            + table
            + " and its branches can be changed, and not its tags, snapshots or metadata tables");
  }

  @Override
  public boolean canDeleteWhere(Predicate[] predicates) {
    requireWritable();
    Optional<String> branch = branchToRead(SessionOptions.auditBranch(definition));
    return table.selectsFiles(branch.orElse(null), Predicates.all(predicates));
  }

  @Override
  public void deleteWhere(Predicate[] predicates) {
    deleteWhere(predicates, CaseInsensitiveStringMap.empty());
  }

  /** Spark 4.3 passes the statement's options. */
  @SuppressWarnings("MissingOverride")
  public void deleteWhere(Predicate[] predicates, CaseInsensitiveStringMap options) {
    RowCommand.deleteFiles(this, Predicates.all(predicates), options.asCaseSensitiveMap());
  }

  /** The same for a {@code DELETE} of all rows. */
  @SuppressWarnings("MissingOverride")
  public boolean truncateTable(CaseInsensitiveStringMap options) {
    deleteWhere(new Predicate[0], options);
    return true;
  }

  @Override
  public RowLevelOperationBuilder newRowLevelOperationBuilder(RowLevelOperationInfo info) {
    requireWritable();
    return () -> RowCommand.of(this, info.command());
  }

  /** Spark finds a cached plan by this. The snapshot is no part of it: a scan reads the newest. */
  @Override
  public final boolean equals(Object other) {
    return other instanceof FrazilTable that
        && isWritten == that.isWritten
        && id().equals(that.id())
        && name().equals(that.name())
        && definition.columns().equals(that.definition.columns());
  }

  @Override
  public final int hashCode() {
    return id().hashCode();
  }

  @Override
  public String toString() {
    return name();
  }
}
