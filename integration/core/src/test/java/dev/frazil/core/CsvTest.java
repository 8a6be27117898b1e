package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.argumentSet;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** {@code frazil load} of CSV as people save it. */
class CsvTest {
  private static final Charset WINDOWS = Charset.forName("windows-1252");
  private static final String CLEAN =
      """
      order_id,name,zip,price,day
      1,Zoë €,01234,1234.5,2026-01-31
      2,Renée,90210,,2026-02-03
      3,,00501,-0.25,
      """;
  private static final String GERMAN =
      """
      Bestellungen 2026;;;;
      ;;;;
      Order ID;Name;ZIP;Price;Day
      1;Zoë €;01234;1.234,5;31.01.2026
      ;;;;
      2;Renée;90210;NA;03.02.2026
      3;NA;00501;-0,25;NA
      """;

  @TempDir Path folder;
  private Loads loads;

  @BeforeEach
  void open() {
    loads = new Loads(folder);
  }

  private static Arguments saved(String name, String text) {
    return argumentSet(name, text.getBytes(UTF_8));
  }

  private static String dated(String first, String second) {
    return CLEAN.replace("2026-01-31", first).replace("2026-02-03", second);
  }

  static Stream<Arguments> spellings() throws IOException {
    return Stream.of(
        saved("clean", CLEAN),
        saved("byte-order mark", "\uFEFF" + CLEAN),
        argumentSet("UTF-16", CLEAN.getBytes(UTF_16)),
        argumentSet("gzip", Loads.gzip(CLEAN)),
        saved("CRLF", CLEAN.replace("\n", "\r\n")),
        saved("CR", CLEAN.replace('\n', '\r')),
        saved("no last line end", CLEAN.strip()),
        saved("pipes", CLEAN.replace(',', '|')),
        saved("Excel's delimiter line", "sep=;\n" + CLEAN.replace(',', ';')),
        saved("spaces after commas", CLEAN.replace("Renée", "\"Renée\"").replace(",", ", ")),
        saved("all quoted", CLEAN.replace(",", "\",\"").replaceAll("(?m)^(.+)$", "\"$1\"")),
        saved("empty columns", CLEAN.replace("\n", ",,\n")),
        saved("a comma after each row", CLEAN.replace("\n", ",\n").replace("day,", "day")),
        saved("titles", "Orders, all regions\nAs of today\n\n" + CLEAN),
        saved("a title in the second column", ",Orders,,,\n" + CLEAN),
        saved("a preamble", "Orders,,,,\nBy,Finance,,,\nOn,2026-01-01,,,\n,,,,\n" + CLEAN),
        saved("a comma after the header", CLEAN.replace("day\n", "day,\n")),
        saved(
            "joined with marks",
            CLEAN.replace("\n3,", "\n\uFEFF\"ORDER_ID\",name,zip,price,day\n3,")),
        saved("empty rows", "\n" + CLEAN.replace("\n", "\n,,,,\n \n\n")),
        saved("header", CLEAN.replace("order_id,name", " Order  ID ,NAME")),
        saved("joined", CLEAN.replace("\n3,", "\norder_id,name,zip,price,day\n3,")),
        saved("thousands", CLEAN.replace("1234.5", "\"1,234.50\"").replace("-0.25", "(0.25)")),
        saved("quoted commas", CLEAN.replace("1234.5", "\"1234,5\"").replace("-0.25", "\"-0,25\"")),
        saved("nulls", CLEAN.replace(",,", ",NULL,").replace(",\n", ",#N/A\n")),
        saved("day first", dated("31/01/2026", "03/02/2026")),
        saved("month first", dated("1/31/26", "2/3/26")),
        saved("month names", dated("31-Jan-2026", "\"February 3rd, 2026\"")),
        saved("German Excel", "\uFEFF" + GERMAN.replace("\n", "\r\n")));
  }

  @ParameterizedTest
  @MethodSource("spellings")
  void everySpellingGivesTheSameTable(byte[] content) {
    loads.load(loads.file("orders", content));
    assertThat(loads.columns())
        .containsExactly("order_id long", "name string", "zip string", "price double", "day date");
    loads.assertRows(
        List.of(
            row(1L, "Zoë €", "01234", 1234.5, LocalDate.of(2026, 1, 31)),
            row(2L, "Renée", "90210", null, LocalDate.of(2026, 2, 3)),
            row(3L, null, "00501", -0.25, null)));
  }

  private static Arguments doubt(String text, String said, String flags, Object... first) {
    return Arguments.of(text, said, flags.split(" "), row(first));
  }

  static Stream<Arguments> doubts() {
    return Stream.of(
        doubt(
            "id,d\n1,01/02/2026\n",
            "line 2: column `d`: '01/02/2026' .*--date-order",
            "--date-order month",
            1L,
            LocalDate.of(2026, 1, 2)),
        doubt(
            "id;n\n1;1.234\n",
            "line 2: column `n`: '1.234' .*--decimal",
            "--decimal comma",
            1L,
            1234L),
        doubt(
            "id,n\n1,\"1,234\"\n",
            "line 2: column `n`: '1,234' .*--decimal",
            "--decimal comma",
            1L,
            1.234),
        doubt(
            "c,n\nNA,1\nDE,NA\n", "line 2: column `c`: 'NA' .*--type", "--type c=string", "NA", 1L),
        doubt(
            "1,2\n3,4\n",
            "line 1 looks like data.*--header-line",
            "--header-line 0 --columns a,b",
            1L,
            2L),
        doubt(
            "a,b\nx,y,z\nu,v,w\n",
            "line 1 has 2 cells.*--header-line",
            "--header-line 2",
            "u",
            "v",
            "w"),
        doubt(
            "a;b,c\nx;y,z\n",
            "delimiter may be ',' or ';'.*--delimiter",
            "--delimiter ;",
            "x",
            "y,z"),
        doubt(
            "Sales, Q1\nname,n\nA,1\nB,2\n", "line 1 or line 2 may be", "--header-line 2", "A", 1L),
        doubt("name,n\n\nA,tbd\nB,2\nC,3\n", "line 1 or line 3 may be", "--null tbd", "B", 2L),
        doubt("tags\na|b\nc|d\n", "line 1 or line 2 may be", "--delimiter ,", "a|b"),
        doubt("id\tt\n1\t\"A\" live\n", "line 2: .*--quote none", "--quote none", 1L, "\"A\" live"),
        doubt("d\n13/01/2026\n01/13/2026\n", "line 3: column `d`", "--type d=string", "13/01/2026"),
        doubt(
            "a,A\n1,2\n", "line 1 names the column `a` twice.*--columns", "--columns a,b", 1L, 2L),
        doubt(
            "t\n2026-01-02 03:04:05.123456789\n",
            "line 2: column `t`: .*--truncate-nanos",
            "--truncate-nanos",
            LocalDateTime.of(2026, 1, 2, 3, 4, 5, 123456000)),
        doubt(
            "t\n2026-01-02 03:00\n2026-01-02T03:00Z\n",
            "line 2: column `t`: .*--time-zone",
            "--time-zone -01:00",
            OffsetDateTime.parse("2026-01-02T04:00Z")));
  }

  @ParameterizedTest
  @MethodSource("doubts")
  void aDoubtNamesItsPlaceAndTheFlagThatSettlesIt(
      String text, String said, String[] flags, List<Object> first) {
    String file = loads.file("a.csv", text);
    assertThat(loads.refusal(file)).contains(file).containsPattern(said);
    loads.load(Stream.concat(Stream.of(file), Stream.of(flags)).toArray(String[]::new));
    assertThat(loads.rows()).contains(first);
  }

  @Test
  void aLateRowThatContradictsTheSampleStopsTheLoad() {
    String early = "id,name\n" + Loads.named(0, 60_000);
    for (String[] late :
        new String[][] {{"1.5", "id=double"}, {"007", "id=string"}, {"x", "id=string"}}) {
      String file =
          loads.file("a.csv", early + late[0] + ",late\n" + Loads.named(0, 60_000) + "y,z\n");
      assertThat(loads.refusal(file, "--sample-size", "1kb", "--threads", "3"))
          .contains("line 60002: column `id`: '" + late[0] + "'", "--type '" + late[1] + "'");
    }
    String file =
        loads.file(
            "a.csv",
            (early + "1,é\n").replace(",n", ",a name that makes the file long ").getBytes(WINDOWS));
    assertThat(loads.refusal(file)).contains("line 60002", "--encoding");
    loads.load(file, "--encoding", "windows-1252");
    assertThat(loads.rows()).hasSize(60_001).contains(row(1L, "é"));
  }

  @Test
  void noValueLosesADigit() {
    String notes =
        loads.load(
            loads.file(
                "a.csv",
                """
                account,phone,exact,country,at,version,amount,flag
                12345678901234567890,+4930123456,1234567890123456.789,NA,09:30:00,1.2.10,1,TRUE
                1,+4940123456,1,DE,23:59:59.5,1.10.1,2,false
                2,+4950123456,2,FR,00:00:00,2.0.0,n.a.,True
                """));
    assertThat(notes)
        .contains("`country`: NA is kept", "`amount` is text, because of 'n.a.'", "line 4");
    assertThat(loads.rows())
        .contains(
            row(
                "12345678901234567890",
                "+4930123456",
                new BigDecimal("1234567890123456.789"),
                "NA",
                LocalTime.of(9, 30),
                "1.2.10",
                "1",
                true));
  }

  /** The nearest double to this text lies just half way between two floats. */
  @Test
  void aFloatIsRoundedOnceInALoadAndInACondition() {
    String text = "7.038531e-26";
    assertThat((float) Double.parseDouble(text)).isNotEqualTo(Float.parseFloat(text));
    loads.load(loads.file("a.csv", "id,x\n1," + text + "\n2,0.5\n"), "--type", "x=float");
    loads.assertRows(List.of(row(1L, Float.parseFloat(text)), row(2L, 0.5f)));
    String location = loads.table().location();
    assertThat(Command.run("scan", location, "--format", "csv", "--where", "x = " + text).lines())
        .containsExactly("id,x", "1," + text);
  }

  @Test
  void lateValuesAreHeldToWhatTheSampleShowed() {
    for (String[] column :
        new String[][] {
          {"0.5", "9007199254740993", "--type"},
          {"0.5", "1e-400", "--type"},
          {"1", "1.234", "--decimal"},
          {"0.5", "1,234.5", "--decimal"},
          {"01.02.2026", "03/04/2026", "--date-order"},
          {"2026-01-01 10:00", "2026-01-01T10:00Z", "timestamptz"},
          {"", "NA", "--null"}
        }) {
      String text = "id;x\n" + Loads.lines(0, 9000, i -> i + ";" + column[0]) + "0;" + column[1];
      assertThat(loads.refusal(loads.file("a.csv", text), "--sample-size", "1kb"))
          .contains("line 9002: column `x`", column[2]);
    }
  }

  @Test
  void aMarkIsNotBorrowedSilently() {
    assertThat(loads.refusal(loads.file("a", "id;p\n1;1,5\n"), loads.file("b", "id,p\n2,1.125\n")))
        .contains("different delimiters");
    assertThat(loads.load(loads.file("a", "n;p\n1.500;1,5\n"))).contains("read as thousands");
    loads.assertRows(List.of(row(1500L, 1.5)));
    Loads other = loads.into("other");
    other.load(loads.file("a", "lat,p,code,n\n52.520,\"1,2\",12E3,99999999999999.999\n"));
    other.assertRows(List.of(row(52.52, "1,2", "12E3", new BigDecimal("99999999999999.999"))));
  }

  @Test
  void malformedRecordsAreNamed() {
    String start = "id,name\n1,\"two\nlines\"\n" + Loads.named(2, 9);
    for (String bad : List.of("9", "9,a,b", "9,\"open\n10,b", "9,\"a\"b", "9,\"a\n10,\"b\"")) {
      assertThat(loads.refusal(loads.file("a.csv", start + bad + "\n"))).contains("line 11:");
    }
    assertThat(
            loads.refusal(
                loads.file("a.csv", start + "9,\"" + "x\n".repeat(10_000)),
                "--max-record-size",
                "4kb"))
        .contains("line 11 has more than 4096 bytes", "--max-record-size");
    assertThat(loads.refusal(loads.file("a.csv", "a,".repeat(50_000) + "\n1\n")))
        .contains("more than 10000");
    assertThat(
            loads.refusal(
                loads.file("a.csv", start + "9,\"open\n10,b\n"), "-o", "dirty.policy=skip"))
        .contains("line 11:");
    assertThat(loads.refusal(loads.file("a.csv", start), "--header-line", "99"))
        .contains("nothing on line 99");
    assertThat(loads.refusal(loads.file("a.xlsx", "PK\3\4"))).contains("save it as CSV");
  }

  /** Quotes and line breaks fall on every side of the cuts between threads. */
  @Test
  void anyTextComesBack() {
    Random random = new Random(1);
    String[] parts = {"\"", ",", "\n", "\r\n", " ", "é", "雪", "text", ";", "\\"};
    List<List<Object>> expected = new ArrayList<>();
    StringBuilder csv = new StringBuilder("id,text\n");
    for (long id = 0; id < 40_000; id++) {
      StringBuilder text = new StringBuilder("x");
      random.ints(random.nextInt(30), 0, parts.length).forEach(i -> text.append(parts[i]));
      expected.add(row(id, text));
      csv.append(id).append(",\"").append(text.toString().replace("\"", "\"\"")).append("\"\n");
    }
    loads.load(loads.file("a.csv", csv.toString()), "--threads", "3", "--sample-size", "1kb");
    loads.assertRows(expected);
  }

  @Test
  void aTableGivesItsColumnsTheirNamesAndTypes() {
    Tables.create(
        loads.location(),
        new Schema(
            Types.NestedField.required(1, "orderId", Types.IntegerType.get()),
            Types.NestedField.optional(2, "paid", Types.BooleanType.get()),
            Types.NestedField.optional(3, "price", Types.DecimalType.of(5, 2)),
            Types.NestedField.optional(
                4, "tags", Types.ListType.ofOptional(6, Types.StringType.get())),
            Types.NestedField.optional(5, "at", Types.TimestampType.withZone())),
        2);
    loads.load(
        loads.file("a.csv", "At;Price;Order ID;Paid;Tags\n1.5;2,5;07;yes;[\"a\"]\n"),
        "--time-unit",
        "s");
    loads.assertRows(
        List.of(
            row(
                7,
                true,
                new BigDecimal("2.50"),
                List.of("a"),
                OffsetDateTime.parse("1970-01-01T00:00:01.5Z"))));
    for (String bad : List.of(",1", "1,1.005", "1,1000", "3000000000,1")) {
      assertThat(loads.refusal(loads.file("b.csv", "orderid,price\n1,0.5\n" + bad + "\n")))
          .contains("line 3");
    }
  }

  @Test
  void whatScanPrintsIsLoadedAgain() {
    Schema schema = AllTypes.schema(3, "c_variant");
    Table source = Tables.create(folder.resolve("source"), schema, 3);
    Tables.append(source, RandomRecords.generate(source.schema(), 1, 200));
    List<String> columns =
        schema.columns().stream()
            .filter(
                column ->
                    column.type().isPrimitiveType() && !column.name().matches("c_(string|binary)"))
            .map(Types.NestedField::name)
            .toList();
    Tables.create(loads.location(), schema.select(columns), 3);
    String csv =
        Command.run(
                "scan",
                source.location(),
                "--format",
                "csv",
                "--columns",
                String.join(",", columns))
            .out();
    loads.load(loads.file("a.csv", csv));
    loads.assertRows(Rows.of(Tables.drain(IcebergGenerics.read(source).select(columns).build())));
  }

  /** The data is that of the R package nycflights13, under CC0. */
  @Test
  void threeReadersFindTheFlightsCountsAndSums() throws IOException {
    Path file = Path.of(Program.installed("nycflights13", "../flights.csv")).normalize();
    List<String> lines = Files.readAllLines(file);
    long[] expected = new long[1 + 2 * lines.get(0).split(",", -1).length];
    for (String line : lines.subList(1, lines.size())) {
      add(expected, Stream.of(line.split(",", -1)).map(CsvTest::flightValue).toList());
    }
    loads.load(file.toString());
    long[] read = new long[expected.length];
    try (CloseableIterable<Record> records = IcebergGenerics.read(loads.table()).build()) {
      records.forEach(record -> add(read, Rows.of(List.of(record)).get(0)));
    }
    assertThat(read).startsWith(336_776).isEqualTo(expected);
    for (PythonReader reader : PythonReader.values()) {
      assertThat(reader.totals(loads.table())).isEqualTo(Arrays.stream(expected).boxed().toList());
    }
  }

  private static Object flightValue(String cell) {
    if (cell.equals("NA")) {
      return null;
    } else if (cell.endsWith(":00Z")) {
      return OffsetDateTime.parse(cell);
    }
    return cell.chars().anyMatch(Character::isLetter) ? cell : (Object) Long.valueOf(cell);
  }

  private static void add(long[] totals, List<Object> row) {
    totals[0]++;
    for (int i = 0; i < row.size(); i++) {
      Object value = row.get(i);
      totals[1 + 2 * i] += value == null ? 0 : 1;
      if (value instanceof OffsetDateTime instant) {
        totals[2 + 2 * i] += instant.toEpochSecond();
      } else if (value != null) {
        totals[2 + 2 * i] += value instanceof String text ? text.length() : (Long) value;
      }
    }
  }
}
