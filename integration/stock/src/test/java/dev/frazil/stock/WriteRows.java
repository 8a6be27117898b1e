package dev.frazil.stock;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;

/**
 * A program that upserts each of 1,000 keys twice, into a new table at the path of its argument.
 */
final class WriteRows {
  private WriteRows() {}

  public static void main(String[] arguments) {
    TableHandle table = TableHandle.atPath(arguments[0], Map.of());
    List<Field> columns =
        List.of(
            new Field("id", Type.of(Type.Kind.LONG), false),
            new Field("text", Type.of(Type.Kind.STRING), true));
    table.create(
        new TableDefinition(
            columns, List.of("id"), List.of(), Map.of("format-version", "3"), null));
    WritePlan plan =
        WritePlan.create(
            table, WritePlan.Engine.FLINK, columns, Map.of("upsert-enabled", "true"), List.of());
    try (Writer writer = new Writer(plan, 0, 0, null);
        Committer committer = new Committer(plan, Map.of())) {
      for (int i = 0; i < 2000; i++) {
        ((Column.Longs) writer.column(0)).append(i % 1000);
        ((Column.Binaries) writer.column(1)).append(("row " + i).getBytes(StandardCharsets.UTF_8));
        writer.endRow(Writer.INSERT);
      }
      committer.commitOnce(List.of(writer.flush().pending()));
    }
  }
}
