package dev.frazil.bench;

import static dev.frazil.bench.Column.Type.DATE;
import static dev.frazil.bench.Column.Type.DECIMAL;
import static dev.frazil.bench.Column.Type.INT;
import static dev.frazil.bench.Column.Type.LONG;
import static dev.frazil.bench.Column.Type.STRING;

import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/** A stream of rows, in one part for each source task. */
public enum Dataset {
  /** Inserts only, and no row twice. */
  LINEITEM,
  /** Three changes for each order: see {@link OrderChanges}. */
  ORDERS,
  /** The same changes, with a UUID in text as their key. */
  TEXT_ORDERS,
  /** Inserts: see {@link Synthetic}. */
  WIDE,
  EVENTS;

  /** The number of parts, which is the parallelism of every job. */
  public static final int PARTS = 2;

  public List<Column> columns() {
    return switch (this) {
      case LINEITEM ->
          List.of(
              new Column("l_orderkey", LONG),
              new Column("l_partkey", LONG),
              new Column("l_suppkey", LONG),
              new Column("l_linenumber", INT),
              new Column("l_quantity", DECIMAL),
              new Column("l_extendedprice", DECIMAL),
              new Column("l_discount", DECIMAL),
              new Column("l_tax", DECIMAL),
              new Column("l_returnflag", STRING),
              new Column("l_linestatus", STRING),
              new Column("l_shipdate", DATE),
              new Column("l_commitdate", DATE),
              new Column("l_receiptdate", DATE),
              new Column("l_shipinstruct", STRING),
              new Column("l_shipmode", STRING),
              new Column("l_comment", STRING));
      case ORDERS, TEXT_ORDERS ->
          List.of(
              new Column("o_orderkey", this == ORDERS ? LONG : STRING),
              new Column("o_custkey", LONG),
              new Column("o_orderstatus", STRING),
              new Column("o_totalprice", DECIMAL),
              new Column("o_orderdate", DATE),
              new Column("o_orderpriority", STRING),
              new Column("o_clerk", STRING),
              new Column("o_shippriority", INT),
              new Column("o_comment", STRING));
      case WIDE -> Synthetic.WIDE;
      case EVENTS -> Synthetic.EVENTS;
    };
  }

  /** The columns of a dataset that has no nested ones, in the SQL of both engines. */
  String columnsInSql() {
    return String.join(
        ", ", columns().stream().map(column -> column.name() + " " + column.typeInSql()).toList());
  }

  /** How many of its rows are about as much work as so many of TPC-H. */
  long rowsFor(long rows) {
    return rows / (this == WIDE ? 8 : this == EVENTS ? 2 : 1);
  }

  /** The same rows on every run. */
  IntFunction<Stream<Change>> parts(long rows) {
    return switch (this) {
      case LINEITEM, ORDERS -> new Tpch(this, rows)::part;
      case TEXT_ORDERS -> {
        IntFunction<Stream<Change>> orders = ORDERS.parts(rows);
        yield part -> orders.apply(part).map(OrderChanges::withTextKey);
      }
      case WIDE, EVENTS -> part -> Synthetic.part(this, part, rows / PARTS);
    };
  }

  /** The key column, which is the first, of a dataset that has updates and deletes. */
  public Optional<String> key() {
    return this == ORDERS || this == TEXT_ORDERS
        ? Optional.of(columns().get(0).name())
        : Optional.empty();
  }

  /** Whether the column is declared NOT NULL. As in most real tables, only a key is. */
  public boolean isRequired(Column column) {
    return key().equals(Optional.of(column.name()));
  }
}
