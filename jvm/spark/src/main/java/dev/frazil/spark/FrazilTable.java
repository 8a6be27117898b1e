package dev.frazil.spark;

import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableRef;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.read.Predicates;
import dev.frazil.spark.read.TableScan;
import dev.frazil.spark.read.TableScanBuilder;
import dev.frazil.spark.row.SparkTypes;
import dev.frazil.spark.write.Destination;
import dev.frazil.spark.write.InsertBuilder;
import dev.frazil.spark.write.RowCommand;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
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
  private static final Pattern PICKS_SNAPSHOT =
      Pattern.compile("(?i)branch|tag|snapshot-id|versionAsOf|as-of-timestamp|(start|end)-.*");

  private final Target target;
  private final TableRef table;
  private final TableDefinition definition;
  private final boolean inCatalog;
  private ScanPlan.Facts facts;

  /** Loads the table. {@code inCatalog} says whether Spark got it from a catalog of ours. */
  FrazilTable(Target target, boolean inCatalog) {
    this.target = target;
    this.table = target.table();
    boolean isNew = target.rows() == Target.Rows.DEFINING && !table.exists();
    this.definition =
        isNew ? new TableDefinition(List.of(), List.of(), List.of(), Map.of(), "") : table.load();
    this.inCatalog = inCatalog;
  }

  @Override
  public String name() {
    return target.fullName();
  }

  /** Spark derives {@code columns()} from this, evaluating the defaults. */
  @Override
  @SuppressWarnings("deprecation")
  public StructType schema() {
    if (target.isWritable()) {
      return SparkTypes.struct(definition.columns());
    }
    List<Field> columns = new ArrayList<>(facts().columns());
    if (facts().changelog()) {
      facts().metadataColumns().stream()
          .filter(f -> !f.name().equals("_row_kind"))
          .forEach(columns::add);
    }
    return SparkTypes.struct(columns);
  }

  /** A table property cannot make it a changelog, since that has more columns. */
  private Map<String, String> view() {
    Map<String, String> view = new HashMap<>(target.view());
    view.putIfAbsent("changelog", "false");
    return view;
  }

  private synchronized ScanPlan.Facts facts() {
    if (facts == null) {
      // A branch has the table's columns, and a write may be about to make it.
      Map<String, String> options = view();
      options.keySet().removeIf(key -> key.equals("branch") && target.isWritable());
      facts =
          new ScanPlan(
                  table,
                  new ScanPlan.Request(WritePlan.Engine.SPARK, options).returning(target.reading()))
              .facts();
    }
    return facts;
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
    return facts().metadataColumns().stream()
        .filter(f -> !facts().changelog())
        .map(f -> new Metadata(f.name(), SparkTypes.dataType(f.type()), f.nullable()))
        .toArray(MetadataColumn[]::new);
  }

  @Override
  public ScanBuilder newScanBuilder(CaseInsensitiveStringMap given) {
    if (given.getBoolean("changelog", false) && !facts().changelog()) {
      throw new FrazilException.InvalidArgument(
          "`changelog` adds columns, so it needs format(\"frazil\").load(...), or the table "
              + name()
              + ".changes");
    }
    return scan(given.asCaseSensitiveMap(), target.reading(), TableScan::new);
  }

  @Override
  public ScanBuilder scan(
      Map<String, String> given, Reading reading, TableScanBuilder.Maker maker) {
    Map<String, String> options = onBranch(SessionOptions.read(given));
    options.putAll(view());
    if (options.keySet().stream().noneMatch(PICKS_SNAPSHOT.asMatchPredicate())) {
      branchToRead().ifPresent(branch -> options.put("branch", branch));
    }
    return new TableScanBuilder(table, schema(), options, reading, maker);
  }

  private Optional<String> branchToRead() {
    return Optional.ofNullable(target.view().get("branch"))
        .or(() -> SessionOptions.auditBranch(definition).filter(table::hasReference));
  }

  /** Adds the branch that the table's name has. */
  private Map<String, String> onBranch(Map<String, String> options) {
    String branch = target.view().get("branch");
    if (branch != null && !options.computeIfAbsent("branch", key -> branch).equals(branch)) {
      throw new FrazilException.InvalidArgument(
          "the option `branch` is '%s', and the table's name has '%s'"
              .formatted(options.get("branch"), branch));
    }
    return options;
  }

  @Override
  public TableDefinition definition() {
    return definition;
  }

  @Override
  public Transform[] partitioning() {
    return Partitions.toSpark(target.reading().isListing() ? List.of() : definition.partitioning());
  }

  @Override
  public Map<String, String> properties() {
    Map<String, String> properties = new HashMap<>(definition.properties());
    properties.put(TableCatalog.PROP_PROVIDER, FrazilProvider.NAME);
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
    if (target.rows() != Target.Rows.FITTED || SessionOptions.acceptsAnySchema(definition)) {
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
    Map<String, String> options = onBranch(SessionOptions.write(given, definition));
    SessionOptions.auditBranch(definition)
        .ifPresent(branch -> options.putIfAbsent("branch", branch));
    if (table.isStaged() && !options.getOrDefault("branch", "main").equals("main")) {
      throw new FrazilException.InvalidArgument(
          "A table cannot be created or replaced on the branch " + options.get("branch"));
    }
    return new Destination(table, options, inCatalog, this::committed);
  }

  void committed(Committer.Result result) {}

  private void requireWritable() {
    if (!target.isWritable()) {
      throw new FrazilException.InvalidArgument(
          "Only the table "
              + table
              + " and its branches can be changed, and not its tags, snapshots or metadata tables");
    }
  }

  @Override
  public boolean canDeleteWhere(Predicate[] predicates) {
    requireWritable();
    return table.selectsFiles(branchToRead().orElse(null), Predicates.all(predicates));
  }

  @Override
  public void deleteWhere(Predicate[] predicates) {
    RowCommand.deleteFiles(this, Predicates.all(predicates));
  }

  @Override
  public RowLevelOperationBuilder newRowLevelOperationBuilder(RowLevelOperationInfo info) {
    requireWritable();
    return () -> RowCommand.of(this, info.command());
  }

  @Override
  public String toString() {
    return name();
  }
}
