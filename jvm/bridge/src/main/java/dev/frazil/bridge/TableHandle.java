package dev.frazil.bridge;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Says where to find a table: in a catalog, or at a path. The table need not exist. */
public final class TableHandle implements Serializable {
  private static final long serialVersionUID = 1L;

  private final HashMap<String, String> properties;

  /** Null for a table at a path. */
  private final ArrayList<String> namespace;

  private final String name;

  /** The staged definition if the handle comes from {@link #stage}, and otherwise null. */
  private final String staged;

  /** Entries for the summaries of procedures' snapshots. Null if there are none. */
  private final HashMap<String, String> summary;

  /** Whether a staged table may be new, and whether it may be there already. */
  public enum Staging {
    CREATE,
    REPLACE,
    CREATE_OR_REPLACE
  }

  TableHandle(Map<String, String> properties, List<String> namespace, String name) {
    this(properties, namespace, name, null, null);
  }

  private TableHandle(
      Map<String, String> properties,
      List<String> namespace,
      String name,
      String staged,
      Map<String, String> summary) {
    this.summary = summary == null ? null : new HashMap<>(summary);
    this.staged = staged;
    this.properties = new HashMap<>(properties);
    this.namespace = namespace == null ? null : new ArrayList<>(namespace);
    this.name = name;
  }

  /** The table whose {@code metadata} folder lies under {@code location}. */
  public static TableHandle atPath(String location, Map<String, String> storageProperties) {
    return new TableHandle(storageProperties, null, location);
  }

  /**
   * The same table, with default properties for its catalog and storage. Existing properties win.
   */
  public TableHandle withDefaults(Map<String, String> defaults) {
    TableHandle table = new TableHandle(defaults, namespace, name, staged, summary);
    table.properties.putAll(properties);
    return table;
  }

  /** The same table. Each snapshot that a procedure commits to it gets these summary entries. */
  public TableHandle withSummary(Map<String, String> entries) {
    return new TableHandle(properties, namespace, name, staged, entries);
  }

  /** Another table of the same catalog, given by its dotted name, such as {@code db.orders}. */
  public TableHandle sibling(String fullName) {
    List<String> parts = List.of(fullName.split("\\.", -1));
    return new TableHandle(
        properties, parts.subList(0, parts.size() - 1), parts.get(parts.size() - 1));
  }

  public boolean exists() {
    return call("exists").bool();
  }

  /**
   * Reads the table's current definition.
   *
   * @throws FrazilException.NoSuchTable if there is no such table
   */
  public TableDefinition load() {
    return TableDefinition.fromJson(call("load"));
  }

  /**
   * A table's definition, and more of the same version of the table.
   *
   * @param uuid tells it from an earlier table of its name
   * @param snapshotId its current snapshot, or null
   * @param sortOrder its sort order in SQL; empty if it has none
   */
  public record Loaded(
      TableDefinition definition, String uuid, Long snapshotId, String sortOrder) {}

  /** As {@link #load}, with the table's state. */
  public Loaded loadWithState() {
    List<Json> parts = call("load-with-state").list(part -> part);
    return new Loaded(
        TableDefinition.fromJson(parts.get(0)),
        parts.get(1).string(),
        parts.get(2).isNull() ? null : parts.get(2).number(),
        parts.get(3).string());
  }

  /** The view of this name, with the query of a dialect, or else with its first. */
  public Optional<ViewDefinition> loadView(String dialect) {
    return Optional.of(call(Json.object("load-view", dialect)))
        .filter(view -> !view.isNull())
        .map(ViewDefinition::fromJson);
  }

  /**
   * Creates a view of this name. With {@code replace}, one that exists gets a new version.
   *
   * @throws FrazilException.AlreadyExists if a table or a view has the name
   */
  public void createView(ViewDefinition view, boolean replace) {
    call(Json.object("create-view", List.of(view.toJson(), replace)));
  }

  /** Sets the properties of the view of this name, and removes those whose value is null. */
  public void alterView(Map<String, String> changes) {
    call(Json.object("alter-view", changes));
  }

  /** Gives the view of this name another name in its catalog. */
  public void renameView(List<String> toNamespace, String toName) {
    call(Json.object("rename-view", List.of(toNamespace, toName)));
  }

  /** Drops the view of this name, and returns false if there is none. */
  public boolean dropView() {
    return call("drop-view").bool();
  }

  /**
   * Creates the table. The path catalog creates a missing namespace with it.
   *
   * @throws FrazilException.AlreadyExists if there is such a table
   */
  public void create(TableDefinition definition) {
    call(Json.object("create", definition.toJson()));
  }

  /**
   * Stages the creation or replacement of the table, and returns a handle on the staged table. The
   * catalog changes only with the one commit through that handle, or with {@link #publish}.
   */
  public TableHandle stage(TableDefinition definition, Staging may) {
    Json plan = call(Json.object("stage", List.of(definition.toJson(), may)));
    return new TableHandle(properties, namespace, name, plan.string(), summary);
  }

  public boolean isStaged() {
    return staged != null;
  }

  /** Creates or replaces a staged table that has had no commit. */
  public void publish() {
    call("publish");
  }

  /** Ends a staged table whose write has failed. A catalog that cannot stage one drops it now. */
  public void abandon() {
    call("abandon");
  }

  /** Makes all the changes, or none. */
  public void alter(List<Change> changes) {
    call(Json.object("alter", changes.stream().map(Change::toJson).toList()));
  }

  Json run(Map<String, Object> procedureCall) {
    return call(Json.object("call", procedureCall));
  }

  /** Gives the table another name in its catalog. */
  public void rename(List<String> toNamespace, String toName) {
    call(Json.object("rename", List.of(toNamespace, toName)));
  }

  /** Whether the table has a branch or tag of that name. */
  public boolean hasReference(String reference) {
    return call(Json.object("has-reference", reference)).bool();
  }

  /**
   * Whether {@link Committer#removeMatching} can delete the matching rows by removing whole files.
   * A null branch means main.
   */
  public boolean selectsFiles(String branch, Filter condition) {
    return call(Json.object("selects-files", Arrays.asList(branch, condition.toJson()))).bool();
  }

  /**
   * Drops the table. The path catalog deletes its folder.
   *
   * @throws FrazilException.NoSuchTable if there is no such table
   */
  public void drop() {
    call("drop");
  }

  /** Drops the table, and deletes its files unless its {@code gc.enabled} is false. */
  public void dropWithOwnFiles() {
    call("drop-own-files");
  }

  /**
   * Drops the table and deletes its files.
   *
   * @throws FrazilException.InvalidArgument if its {@code gc.enabled} is false
   */
  public void purge() {
    call("purge");
  }

  /** The dotted name or the path, and nothing of the catalog's properties. */
  @Override
  public String toString() {
    return namespace == null || namespace.isEmpty()
        ? name
        : String.join(".", namespace) + "." + name;
  }

  Map<String, Object> toJson() {
    return Json.object(
        "properties",
        properties,
        "namespace",
        namespace,
        "name",
        name,
        "staged",
        staged,
        "summary",
        summary == null ? Map.of() : summary);
  }

  private Json call(Object op) {
    return Native.request(Native::table, Json.object("op", op, "table", toJson()));
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof TableHandle table && toJson().equals(table.toJson());
  }

  @Override
  public int hashCode() {
    return name.hashCode();
  }
}
