package dev.frazil.bridge;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;

/**
 * A write that has been checked against its table: made once where the job is planned, and shipped
 * to the writers and the committer.
 */
public final class WritePlan implements Serializable {
  private static final long serialVersionUID = 1L;

  /** The option that makes a sink take messages. */
  public static final String MESSAGE_FORMAT = "message.format";

  /** The options that name the tables of messages, in place of a sink's own table. */
  public static final List<String> TABLE_TEMPLATES = List.of("message.table", "debezium.table");

  /** Whose option names and defaults apply. */
  public enum Engine {
    FLINK,
    SPARK
  }

  /** How the engine must route rows to the writers. */
  public enum Distribution {
    /** Any writer may get any row. */
    NONE,
    /** Rows with equal {@link WritePlan#keys} go to one writer. */
    KEYS,
    /** Rows of one {@link WritePlan#partitioning partition} go to one writer. */
    PARTITION,
    /** Each writer gets a range of the {@link WritePlan#order}, and all get about as many rows. */
    RANGE
  }

  /** The statement that a write is for. All but an append remove rows, and ignore key columns. */
  public enum Purpose {
    APPEND,
    OVERWRITE,
    DELETE,
    UPDATE,
    MERGE
  }

  /** What the engine needs to know. Columns are given by their input names, outermost first. */
  private record PlanInfo(
      List<Field> input,
      boolean dynamic,
      Distribution distribution,
      List<List<String>> keys,
      List<List<String>> orderBy,
      List<PartitionField> partitioning,
      List<SortTerm> order,
      boolean sorted,
      boolean overwrites,
      boolean upsert,
      boolean indexed,
      List<PartitionField> slots,
      int parallelism,
      String uidSuffix,
      String target,
      boolean onCoordinator,
      boolean setsAside,
      RateLimit rateLimit)
      implements Serializable {}

  private final TableHandle table;
  private final byte[] bytes;
  private final PlanInfo planInfo;
  private final String outOfOrder;

  private WritePlan(TableHandle table, byte[] bytes, PlanInfo planInfo, String outOfOrder) {
    this.outOfOrder = outOfOrder;
    this.table = table;
    this.bytes = bytes;
    this.planInfo = planInfo;
  }

  /**
   * Loads the table and checks the input and the options against it. It creates or changes the
   * table as {@code schema-sync} says.
   *
   * @param input the columns that rows will have. They are matched to the table's by name; a table
   *     column that is missing gets its write default.
   * @param options the user's write options, less those that only the engine reads
   * @param keys key columns that the engine knows of, such as a primary key; empty for the default
   * @throws FrazilException.InvalidArgument naming the column or option at fault
   */
  public static WritePlan create(
      TableHandle table,
      Engine engine,
      List<Field> input,
      Map<String, String> options,
      List<String> keys) {
    return create(table, engine, input, options, keys, Purpose.APPEND, false);
  }

  /**
   * Plans a write for any kind of statement, and not only an append.
   *
   * @param columnsOnly whether the engine cannot shuffle or sort by partition transforms
   */
  public static WritePlan create(
      TableHandle table,
      Engine engine,
      List<Field> input,
      Map<String, String> options,
      List<String> keys,
      Purpose purpose,
      boolean columnsOnly) {
    byte[] request =
        Json.encode(
            Json.object(
                "table",
                table.toJson(),
                "write",
                Json.object(
                    "engine",
                    engine,
                    "input",
                    Field.toJson(input),
                    "options",
                    options,
                    "keys",
                    keys,
                    "purpose",
                    purpose,
                    "columns_only",
                    columnsOnly)));
    return of(table, Native.call(() -> Native.planCreate(request)), input);
  }

  /** Checks the options of a write whose rows name their tables. */
  public static WritePlan dynamic(Catalog catalog, Map<String, String> options) {
    return messages(catalog.anyTable(), Engine.FLINK, List.of(), options);
  }

  /**
   * Checks a write of messages.
   *
   * @param table {@link Catalog#anyTable} if the options name the tables
   * @param input the columns {@code key} and {@code value}, and any others
   */
  public static WritePlan messages(
      TableHandle table, Engine engine, List<Field> input, Map<String, String> options) {
    Object sink = Json.object("engine", engine, "options", options, "input", Field.toJson(input));
    byte[] request = Json.encode(Json.object("table", table.toJson(), "sink", sink));
    return of(table, Native.call(() -> Native.planDynamic(request)), input);
  }

  private static WritePlan of(TableHandle table, byte[] bytes, List<Field> input) {
    Json json = Json.decode(Native.call(() -> Native.planDescribe(bytes)));
    return new WritePlan(
        table,
        bytes,
        new PlanInfo(
            List.copyOf(input),
            json.get("dynamic").bool(),
            json.get("distribution").constant(Distribution.class),
            json.get("keys").list(path -> path.list(Json::string)),
            json.get("order-by").list(path -> path.list(Json::string)),
            json.get("partitioning").list(PartitionField::fromJson),
            json.get("order").list(SortTerm::fromJson),
            json.get("sorted").bool(),
            json.get("overwrites").bool(),
            json.get("upsert").bool(),
            json.get("indexed").bool(),
            json.get("slots").list(PartitionField::fromJson),
            json.get("parallelism").isNull() ? 0 : (int) json.get("parallelism").number(),
            json.get("uid-suffix").string(),
            json.get("target").string(),
            json.get("on-coordinator").bool(),
            json.get("sets-aside").bool(),
            RateLimit.fromJson(json.get("rate-limit"))),
        null);
  }

  /**
   * The same plan for an input in which one key's changes may come in any order. Its writers fail
   * with this reason at the first row that would replace or delete another.
   */
  public WritePlan outOfOrder(String reason) {
    return new WritePlan(table, bytes, planInfo, reason);
  }

  String outOfOrder() {
    return outOfOrder;
  }

  /** Whether Spark's writes take an option. */
  public static boolean isSparkOption(String name) {
    return Native.request(Native::parse, Json.object("spark-write-option", name)).bool();
  }

  public TableHandle table() {
    return table;
  }

  public List<Field> input() {
    return planInfo.input();
  }

  public Distribution distribution() {
    return planInfo.distribution();
  }

  /** The key columns. Without any, the write takes inserts only. */
  public List<List<String>> keys() {
    return planInfo.keys();
  }

  /**
   * The {@code upsert-order-by} columns. Spark must sort each task's rows by the keys and then by
   * these, ascending with nulls first.
   */
  public List<List<String>> orderBy() {
    return planInfo.orderBy();
  }

  /** The partition fields whose source column the input has, less the void ones. */
  public List<PartitionField> partitioning() {
    return planInfo.partitioning();
  }

  /** The order of the partitions, and of the rows in each. */
  public List<SortTerm> order() {
    return planInfo.order();
  }

  /** Whether the engine must sort each task's rows by {@code order()}. */
  public boolean sorted() {
    return planInfo.sorted();
  }

  /** Whether the write is an overwrite. */
  public boolean overwrites() {
    return planInfo.overwrites();
  }

  /** Whether {@code upsert-enabled} is on, so that an insert replaces its key's row. */
  public boolean upsert() {
    return planInfo.upsert();
  }

  /** Whether {@code upsert-mode} is index. Each writer must then be told its {@link Owners}. */
  public boolean indexed() {
    return planInfo.indexed();
  }

  /**
   * In index mode, the bucket transforms that hash a key into its slot. All keys of a slot go to
   * one writer. Empty if rows are not routed by slot.
   */
  public List<PartitionField> slots() {
    return planInfo.slots();
  }

  public int slotCount() {
    return slots().isEmpty() ? 0 : slots().get(0).width();
  }

  /** The {@code write-parallelism} option. */
  public OptionalInt parallelism() {
    return planInfo.parallelism() == 0
        ? OptionalInt.empty()
        : OptionalInt.of(planInfo.parallelism());
  }

  /** The {@code uid-suffix} option, empty by default. */
  public String uidSuffix() {
    return planInfo.uidSuffix();
  }

  /** An id that is equal for all writes to the same branch of the same table. */
  public String target() {
    return planInfo.target();
  }

  /** Whether {@code commit-on} is coordinator. */
  public boolean onCoordinator() {
    return planInfo.onCoordinator();
  }

  /** Whether {@code dirty.policy} sets bad records aside. */
  public boolean setsAside() {
    return planInfo.setsAside();
  }

  public RateLimit rateLimit() {
    return planInfo.rateLimit();
  }

  /**
   * Whether the tables are planned while the job runs, from messages or from rows that name them.
   */
  public boolean isDynamic() {
    return planInfo.dynamic();
  }

  byte[] bytes() {
    return bytes;
  }
}
