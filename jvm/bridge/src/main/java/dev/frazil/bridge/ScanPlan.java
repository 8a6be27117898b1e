package dev.frazil.bridge;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * A read that has been checked against its table. It fixes the columns, and the snapshot of a batch
 * read. Every method that plans loads the table.
 */
public final class ScanPlan implements Serializable {
  private static final long serialVersionUID = 1L;

  /**
   * What is read.
   *
   * @param columns matched by name, and a struct may have only some fields; null for all
   * @param keys the key of a changelog; empty for the default
   * @param limit how many rows the engine needs, if it filters none out; negative for all
   * @param reading what it returns
   */
  public record Request(
      WritePlan.Engine engine,
      Map<String, String> options,
      List<Field> columns,
      Filter filter,
      List<String> keys,
      long limit,
      Reading reading) {
    /** A read of the table's rows. */
    public Request(
        WritePlan.Engine engine,
        Map<String, String> options,
        List<Field> columns,
        Filter filter,
        List<String> keys,
        long limit) {
      this(engine, options, columns, filter, keys, limit, Reading.ROWS);
    }

    /** Every row and column. */
    public Request(WritePlan.Engine engine, Map<String, String> options) {
      this(engine, options, null, Filter.UNKNOWN, List.of(), -1);
    }

    public Request returning(Reading other) {
      return new Request(engine, options, columns, filter, keys, limit, other);
    }
  }

  /**
   * The work of one reader.
   *
   * @param pieces the parts of its {@link #bytes}. Splits with the same equality deletes have the
   *     same object for the piece that lists those.
   * @param rows the estimated row count, before deletes and filters
   * @param size its bytes of data files
   * @param bucket the key range of a changelog split, else -1. One reader must read all splits of a
   *     range, in order.
   * @param watermark the least time in the {@code watermark-column}, or {@link Long#MIN_VALUE}
   * @param key its value of each field of the {@link Planned#grouping}, in Iceberg's single-value
   *     serialization, or null
   */
  public record Split(
      List<Bytes> pieces, long rows, long size, int bucket, long watermark, List<Bytes> key)
      implements Serializable {
    /** What a {@link Reader} opens. */
    public Bytes bytes() {
      return Bytes.join(pieces);
    }
  }

  /**
   * The splits of a read.
   *
   * @param exact whether the splits' row counts are exactly what a read with no filter returns
   * @param grouping the partition fields that have one value in each split
   */
  public record Planned(
      List<Split> splits, long files, boolean exact, List<PartitionField> grouping) {
    public long rows() {
      return splits.stream().mapToLong(Split::rows).sum();
    }
  }

  /**
   * What an engine needs to know.
   *
   * @param metadataColumns the other columns that may be asked for
   * @param options the options under their own names, with the table's properties folded in
   * @param snapshotId what a batch read sees, or -1
   * @param decided for each part of a filter from {@link Filter#and}, whether only rows that match
   *     it are returned
   * @param distinctCounts about how many distinct values the columns with statistics have
   */
  public record PlanInfo(
      List<Field> columns,
      List<Field> metadataColumns,
      List<String> partitionColumns,
      Map<String, String> options,
      boolean changelog,
      long snapshotId,
      RateLimit rateLimit,
      List<Boolean> decided,
      Map<String, Long> distinctCounts)
      implements Serializable {}

  /** An aggregate of all the rows of a read. Without a column, {@code COUNT} counts the rows. */
  public record Aggregate(Function function, List<String> column) {
    /** SQL's functions of these names. */
    public enum Function {
      COUNT,
      MIN,
      MAX
    }

    Object toJson() {
      return column.isEmpty() ? "count-rows" : Map.of(function, column);
    }
  }

  private final TableHandle table;
  private final Bytes bytes;
  private final PlanInfo planInfo;

  /**
   * Loads the table and checks the request against it.
   *
   * @throws FrazilException.InvalidArgument naming the column or option at fault
   */
  public ScanPlan(TableHandle table, Request request) {
    this(table, request, null);
  }

  /** Plans a read at {@code pinned}, an earlier plan's {@link PlanInfo#snapshotId}, if not null. */
  public ScanPlan(TableHandle table, Request request, Long pinned) {
    Object scan =
        Json.object(
            "engine",
            request.engine(),
            "options",
            request.options(),
            "columns",
            request.columns() == null ? null : Field.toJson(request.columns()),
            "filter",
            request.filter().toJson(),
            "keys",
            request.keys(),
            "pinned",
            pinned,
            "reading",
            request.reading().toJson(),
            "limit",
            request.limit() < 0 ? null : request.limit());
    byte[] json = Json.encode(Json.object("table", table.toJson(), "scan", scan));
    byte[] plan = Native.call(() -> Native.scanCreate(json));
    Json described = Json.decode(Native.call(() -> Native.scanDescribe(plan)));
    this.table = table;
    this.bytes = new Bytes(plan);
    this.planInfo =
        new PlanInfo(
            described.get("columns").list(Field::fromJson),
            described.get("metadata-columns").list(Field::fromJson),
            described.get("partition-columns").list(Json::string),
            Map.copyOf(described.get("options").strings()),
            described.get("changelog").bool(),
            described.get("snapshot-id").isNull() ? -1 : described.get("snapshot-id").number(),
            RateLimit.fromJson(described.get("rate-limit")),
            described.get("decided").list(Json::bool),
            described.get("distinct-counts").list(pair -> pair.list(part -> part)).stream()
                .collect(
                    Collectors.toMap(
                        pair -> pair.get(0).string(), pair -> pair.get(1).number(), Math::max)));
  }

  /** Whether Spark's reads take an option. */
  public static boolean isSparkOption(String name) {
    return Native.request(Native::parse, Json.object("spark-read-option", name)).bool();
  }

  public TableHandle table() {
    return table;
  }

  public PlanInfo planInfo() {
    return planInfo;
  }

  /** A whole-number option that the engine acts on. The core has checked it. */
  public long number(String option, long fallback) {
    return Long.parseLong(planInfo.options().getOrDefault(option, Long.toString(fallback)).strip());
  }

  /** A boolean option that the engine acts on. The core has checked it. */
  public boolean flag(String option, boolean fallback) {
    return Boolean.parseBoolean(
        planInfo.options().getOrDefault(option, Boolean.toString(fallback)).strip());
  }

  /** The splits of a batch read. {@code also} is an additional filter, such as a runtime filter. */
  public Planned batch(Filter also, int parallelism) {
    return planned(Json.object("batch", List.of(also.toJson(), sizing(parallelism))));
  }

  /**
   * The values of aggregates, each in Iceberg's single-value serialization or null, if the
   * manifests tell them all.
   */
  public Optional<List<Bytes>> aggregate(List<Aggregate> all) {
    Json values =
        Json.decode(ask(Json.object("aggregate", all.stream().map(Aggregate::toJson).toList()))[0]);
    return values.isNull() ? Optional.empty() : Optional.of(values.list(Json::bytes));
  }

  /** The newest snapshot of the branch that a stream follows, or -1. */
  public long newest() {
    return Json.decode(ask("newest")[0]).number();
  }

  /** Where a new stream starts. An offset is JSON, in the official Spark source's format. */
  public String initialOffset() {
    return Json.decode(ask("initial-offset")[0]).string();
  }

  /**
   * The end offset of a stream's next batch, which begins at {@code start}. Each limit may be null.
   *
   * @param until the last snapshot to read, from {@link #newest}
   */
  public String nextOffset(String start, Long files, Long rows, Long until) {
    Object limits = Json.object("files", files, "rows", rows, "until", until);
    return Json.decode(ask(Json.object("next-offset", List.of(start, limits)))[0]).string();
  }

  /** The splits between two offsets. */
  public Planned between(String start, String end, int parallelism) {
    return planned(Json.object("between", List.of(start, end, sizing(parallelism))));
  }

  private static Object sizing(int parallelism) {
    return Json.object("parallelism", parallelism);
  }

  private byte[][] ask(Object question) {
    byte[] request = Json.encode(Json.object("table", table.toJson(), "wanted", question));
    return Native.call(() -> Native.scanPlan(bytes.array(), request));
  }

  private Planned planned(Object question) {
    byte[][] parts = ask(question);
    Json reply = Json.decode(parts[0]);
    List<Bytes> pieces = Arrays.stream(parts).skip(1).map(Bytes::new).toList();
    List<Split> splits = new ArrayList<>();
    for (Json split : reply.get("splits").list(json -> json)) {
      Json bucket = split.get("bucket");
      Json watermark = split.get("watermark");
      splits.add(
          new Split(
              split.get("pieces").list(number -> pieces.get((int) number.number())),
              split.get("rows").number(),
              split.get("bytes").number(),
              bucket.isNull() ? -1 : (int) bucket.number(),
              watermark.isNull() ? Long.MIN_VALUE : watermark.number(),
              split.get("key").list(Json::bytes)));
    }
    return new Planned(
        splits,
        reply.get("files").number(),
        reply.get("exact").bool(),
        reply.get("grouping").list(PartitionField::fromJson));
  }

  /** Two plans with equal bytes read the same rows. */
  public Bytes bytes() {
    return bytes;
  }
}
