package dev.frazil.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Change;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.spark.row.SparkTypes;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.connector.catalog.TableChange;

/** Translates Spark's {@code ALTER TABLE}. */
final class Changes {
  /** Carries a statement of the extensions through Spark as if it were a property. */
  private static final String STATEMENT = "frazil.statement";

  private Changes() {}

  /** A statement that Spark can parse, and that has the effect of one that it cannot. */
  static String wrap(List<String> table, String statement) {
    return "ALTER TABLE %s SET TBLPROPERTIES ('%s' = '%s')"
        .formatted(
            SparkTypes.quote(table),
            STATEMENT,
            HexFormat.of().formatHex(statement.getBytes(UTF_8)));
  }

  static Stream<Change> of(TableChange change, TableHandle table) {
    if (change instanceof TableChange.SetProperty set) {
      return Stream.of(
          set.property().equals(STATEMENT)
              ? Change.statement(new String(HexFormat.of().parseHex(set.value()), UTF_8))
              : Change.property(set.property(), set.value()));
    } else if (change instanceof TableChange.RemoveProperty remove) {
      return Stream.of(Change.property(remove.property(), null));
    } else if (change instanceof TableChange.AddColumn add) {
      List<String> path = List.of(add.fieldNames());
      String name = path.get(path.size() - 1);
      SparkTypes.refuseCollations(add.dataType(), name);
      Field field =
          new Field(
              name,
              SparkTypes.type(add.dataType(), name),
              add.isNullable(),
              add.comment(),
              add.defaultValue() == null
                  ? null
                  : Defaults.text(add.defaultValue().getSql(), add.dataType(), name));
      return Stream.concat(
          Stream.of(Change.addColumn(path, field)),
          Stream.ofNullable(add.position()).map(place -> move(path, place)));
    } else if (change instanceof TableChange.UpdateColumnDefaultValue update) {
      return Stream.of(Defaults.change(update, table.load()));
    } else if (change instanceof TableChange.ColumnChange column) {
      return Stream.of(column(List.of(column.fieldNames()), column));
    }
    throw unsupported(change);
  }

  private static Change column(List<String> path, TableChange.ColumnChange change) {
    if (change instanceof TableChange.DeleteColumn drop) {
      return Change.dropColumn(path, drop.ifExists());
    } else if (change instanceof TableChange.RenameColumn rename) {
      return Change.renameColumn(path, rename.newName());
    } else if (change instanceof TableChange.UpdateColumnType update) {
      SparkTypes.refuseCollations(update.newDataType(), String.join(".", path));
      return Change.setType(path, SparkTypes.type(update.newDataType(), String.join(".", path)));
    } else if (change instanceof TableChange.UpdateColumnNullability update) {
      return Change.setNullable(path, update.nullable());
    } else if (change instanceof TableChange.UpdateColumnComment update) {
      return Change.setComment(path, update.newComment());
    } else if (change instanceof TableChange.UpdateColumnPosition update) {
      return move(path, update.position());
    }
    throw unsupported(change);
  }

  private static Change move(List<String> path, TableChange.ColumnPosition place) {
    return Change.moveColumn(
        path, place instanceof TableChange.After after ? after.column() : null);
  }

  private static FrazilException unsupported(TableChange change) {
    return new FrazilException.Unsupported(
        "A Frazil table does not take this " + change.getClass().getSimpleName());
  }
}
