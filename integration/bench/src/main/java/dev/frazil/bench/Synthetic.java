package dev.frazil.bench;

import static dev.frazil.bench.Column.Type.DATE;
import static dev.frazil.bench.Column.Type.DECIMAL;
import static dev.frazil.bench.Column.Type.INT;
import static dev.frazil.bench.Column.Type.LIST;
import static dev.frazil.bench.Column.Type.LONG;
import static dev.frazil.bench.Column.Type.MAP;
import static dev.frazil.bench.Column.Type.STRING;
import static dev.frazil.bench.Column.Type.STRUCT;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Seeded rows of two shapes that TPC-H lacks: 100 columns, and nested events. */
final class Synthetic {
  private static final List<Column.Type> KINDS =
      List.of(LONG, INT, DECIMAL, DATE, STRING, STRING, LONG, INT, DECIMAL, STRING);

  static final List<Column> WIDE =
      IntStream.range(0, 100).mapToObj(i -> new Column("c" + i, KINDS.get(i % 10))).toList();

  static final List<Column> EVENTS =
      List.of(
          new Column("event_id", STRING),
          new Column("millis", LONG),
          new Column("kind", STRING),
          Column.of(
              "visitor",
              STRUCT,
              new Column("id", LONG),
              new Column("email", STRING),
              Column.of(
                  "place", STRUCT, new Column("country", STRING), new Column("city", STRING))),
          Column.of("page", STRUCT, new Column("url", STRING), new Column("referrer", STRING)),
          Column.of("tags", LIST, new Column("element", STRING)),
          Column.of("properties", MAP, new Column("key", STRING), new Column("value", STRING)),
          Column.of(
              "items",
              LIST,
              Column.of(
                  "element",
                  STRUCT,
                  new Column("product", LONG),
                  new Column("quantity", INT),
                  new Column("price", DECIMAL))));

  private final SplittableRandom random;
  private long millis = 1_790_000_000_000L;

  private Synthetic(int part) {
    random = new SplittableRandom(part);
  }

  static Stream<Change> part(Dataset dataset, int part, long rows) {
    Synthetic source = new Synthetic(part);
    return Stream.generate(dataset == Dataset.WIDE ? source::wide : source::event)
        .limit(rows)
        .map(values -> new Change(Change.Kind.INSERT, values, true));
  }

  /** Small numbers are far more common than large ones. */
  private int skewed(int bound) {
    return (int) Math.pow(bound, random.nextDouble()) - 1;
  }

  private String word(String prefix, int distinct) {
    return prefix + Integer.toString(skewed(distinct) * 1_009, Character.MAX_RADIX);
  }

  private Object sometimes(int percent, Supplier<Object> value) {
    return random.nextInt(100) < percent ? value.get() : null;
  }

  private List<Object> several(int most, Supplier<Object> value) {
    return Stream.generate(value).limit(random.nextInt(most + 1)).toList();
  }

  private List<Object> wide() {
    millis += random.nextInt(5);
    return IntStream.range(0, WIDE.size()).mapToObj(this::cell).toList();
  }

  private Object cell(int column) {
    return switch (column % KINDS.size()) {
      case 0 -> millis + random.nextInt(1_000);
      case 1 -> random.nextInt(2 + column);
      case 2 -> (long) skewed(10_000_000);
      case 3 -> 20_000 + skewed(2_000);
      case 4 -> word("state-", 12);
      case 5 -> sometimes(80, () -> word("name-", 200_000));
      case 6 -> random.nextLong(50_000_000);
      case 7 -> sometimes(10, () -> skewed(1_000));
      case 8 -> sometimes(50, () -> 5L * skewed(400));
      default -> sometimes(5, () -> word("note ", 5_000) + word(" on ", 5_000));
    };
  }

  private List<Object> event() {
    millis += random.nextInt(5);
    long visitor = skewed(5_000_000);
    List<Object> place = List.of("country-" + visitor % 60, "city-" + visitor % 3_000);
    Map<String, String> properties = new LinkedHashMap<>();
    for (int i = random.nextInt(7); i > 0; i--) {
      properties.put(word("key-", 40), word("value-", 2_000));
    }
    return Arrays.asList(
        Long.toHexString(random.nextLong()),
        millis,
        word("kind-", 15),
        Arrays.asList(visitor, sometimes(40, () -> "v" + visitor + "@example.com"), place),
        sometimes(
            90,
            () ->
                Arrays.asList(
                    word("/shop/", 50) + word("/item/", 100_000),
                    sometimes(30, () -> word("/search?q=", 20_000)))),
        several(4, () -> word("tag-", 300)),
        properties,
        sometimes(
            30,
            () ->
                several(
                    5,
                    () -> List.of((long) skewed(100_000), 1 + skewed(9), 99L + skewed(50_000)))));
  }
}
