package dev.frazil.flink.table;

import dev.frazil.bridge.Change;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.PartitionField;
import dev.frazil.flink.row.FlinkTypes;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.table.catalog.Column;
import org.apache.flink.table.catalog.TableChange;
import org.apache.flink.table.types.logical.LogicalType;

/** Translates Flink's {@code ALTER TABLE}. */
final class Changes {
  private Changes() {}

  static Stream<Change> of(TableChange change) {
    if (change instanceof TableChange.SetOption set) {
      return Stream.of(option(set.getKey(), set.getValue()));
    } else if (change instanceof TableChange.ResetOption reset) {
      return Stream.of(option(reset.getKey(), null));
    } else if (change instanceof TableChange.AddColumn add && add.getColumn().isPhysical()) {
      return add(add.getColumn(), add.getPosition());
    } else if (change instanceof TableChange.DropColumn drop) {
      return Stream.of(Change.dropColumn(List.of(drop.getColumnName()), false));
    } else if (change instanceof TableChange.ModifyColumn modify) {
      return modify(List.of(modify.getOldColumn().getName()), modify);
    } else if (change instanceof TableChange.AddUniqueConstraint add) {
      return Stream.of(Change.setKeys(add.getConstraint().getColumns()));
    } else if (change instanceof TableChange.ModifyUniqueConstraint modify) {
      return Stream.of(Change.setKeys(modify.getNewConstraint().getColumns()));
    } else if (change instanceof TableChange.DropConstraint) {
      return Stream.of(Change.setKeys(List.of()));
    }
    throw unsupported(change);
  }

  private static Change option(String key, String value) {
    return key.equals(Definitions.PARTITIONING)
        ? Change.setPartitioning(value == null ? List.of() : PartitionField.parse(value))
        : Change.property(key, value);
  }

  private static Stream<Change> add(Column column, TableChange.ColumnPosition place) {
    List<String> path = List.of(column.getName());
    LogicalType type = column.getDataType().getLogicalType();
    Field field =
        new Field(
            column.getName(),
            FlinkTypes.type(type, column.getName()),
            type.isNullable(),
            column.getComment().orElse(null));
    return Stream.concat(
        Stream.of(Change.addColumn(path, field)),
        Stream.ofNullable(place).map(to -> move(path, to)));
  }

  private static Stream<Change> modify(List<String> path, TableChange.ModifyColumn change) {
    if (change instanceof TableChange.ModifyColumnName rename) {
      return Stream.of(Change.renameColumn(path, rename.getNewColumnName()));
    } else if (change instanceof TableChange.ModifyColumnComment comment) {
      return Stream.of(Change.setComment(path, comment.getNewComment()));
    } else if (change instanceof TableChange.ModifyColumnPosition) {
      return Stream.of(move(path, change.getNewPosition()));
    } else if (change instanceof TableChange.ModifyPhysicalColumnType retype) {
      LogicalType type = retype.getNewType().getLogicalType();
      return Stream.of(
          Change.setType(path, FlinkTypes.type(type, path.get(0))),
          Change.setNullable(path, type.isNullable()));
    }
    throw unsupported(change);
  }

  private static Change move(List<String> path, TableChange.ColumnPosition place) {
    return Change.moveColumn(
        path, place instanceof TableChange.After after ? after.column() : null);
  }

  private static FrazilException unsupported(TableChange change) {
    return new FrazilException.Unsupported(
        "An Iceberg table cannot store this " + change.getClass().getSimpleName());
  }
}
