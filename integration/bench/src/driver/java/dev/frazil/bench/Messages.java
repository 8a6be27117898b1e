package dev.frazil.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** Encodes one partition's changes as the messages of a {@link Topic}. */
final class Messages {
  /** What Debezium's PostgreSQL connector says of an event's source, with a position in its log. */
  private static final String EVENT =
      """
      {"before":%s,"after":%s,"source":{"version":"3.6.1.Final","connector":"postgresql",\
      "name":"shop","ts_ms":%3$d,"snapshot":"false","db":"shop","sequence":null,"schema":"public",\
      "table":"orders","txId":%4$d,"lsn":%4$d,"xmin":null},"transaction":null,"op":"%5$s","ts_ms":%3$d}""";

  private static final long FIRST_MILLIS = 1_767_225_600_000L;

  private final Topic topic;
  private final List<Column> columns;

  /** The last row of each key that has more changes to come. */
  private final Map<Object, String> before = new HashMap<>();

  private long count;

  Messages(Topic topic) {
    this.topic = topic;
    columns = topic.dataset().columns();
  }

  byte[] key(Change change) {
    return topic.dataset().key().isEmpty()
        ? null
        : json(change.values().subList(0, 1)).getBytes(UTF_8);
  }

  byte[] value(Change change) {
    return switch (topic) {
      case AVRO -> avro(change.values());
      case DEBEZIUM -> event(change).getBytes(UTF_8);
      case JSON, KEYED ->
          change.kind() == Change.Kind.DELETE ? null : json(change.values()).getBytes(UTF_8);
    };
  }

  private String event(Change change) {
    boolean isDelete = change.kind() == Change.Kind.DELETE;
    String after = isDelete ? null : json(change.values());
    Object key = change.values().get(0);
    String old = isDelete || change.survives() ? before.remove(key) : before.put(key, after);
    String op = isDelete ? "d" : old == null ? "c" : "u";
    count++;
    return EVENT.formatted(old, after, FIRST_MILLIS + count, count * 200, op);
  }

  /** No text of TPC-H needs an escape. */
  private String json(List<Object> values) {
    StringJoiner members = new StringJoiner(",", "{", "}");
    for (int i = 0; i < values.size(); i++) {
      Object value = values.get(i);
      Object text =
          switch (columns.get(i).type()) {
            case STRING -> "\"" + value + "\"";
            case DATE -> "\"" + LocalDate.ofEpochDay((Integer) value) + "\"";
            case DECIMAL -> BigDecimal.valueOf((Long) value, Column.DECIMAL_SCALE);
            default -> value;
          };
      members.add("\"" + columns.get(i).name() + "\":" + text);
    }
    return members.toString();
  }

  private byte[] avro(List<Object> values) {
    ByteArrayOutputStream out = new ByteArrayOutputStream(160);
    for (int i = 0; i < values.size(); i++) {
      // The branch of the union that is not null.
      writeNumber(out, 1);
      if (values.get(i) instanceof String text) {
        writeBytes(out, text.getBytes(UTF_8));
      } else if (columns.get(i).type() == Column.Type.DECIMAL) {
        writeBytes(out, BigInteger.valueOf((Long) values.get(i)).toByteArray());
      } else {
        writeNumber(out, ((Number) values.get(i)).longValue());
      }
    }
    return out.toByteArray();
  }

  private static void writeBytes(ByteArrayOutputStream out, byte[] bytes) {
    writeNumber(out, bytes.length);
    out.writeBytes(bytes);
  }

  private static void writeNumber(ByteArrayOutputStream out, long number) {
    long rest = (number << 1) ^ (number >> 63);
    for (; rest >>> 7 != 0; rest >>>= 7) {
      out.write((int) (rest & 0x7f) | 0x80);
    }
    out.write((int) rest);
  }
}
