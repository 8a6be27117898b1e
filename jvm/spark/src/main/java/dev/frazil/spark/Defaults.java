package dev.frazil.spark;

import dev.frazil.bridge.Change;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.spark.row.SparkTypes;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.ResolvedIdentifier;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ReplaceTable;
import org.apache.spark.sql.catalyst.trees.TreePattern;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.runtime.BoxedUnit;

/** Turns the SQL of a column's {@code DEFAULT} into the constant that Iceberg stores. */
final class Defaults {
  private Defaults() {}

  /** The definition, with the defaults that Spark has noted in the schema that it was made from. */
  static TableDefinition addTo(TableDefinition table, StructType schema) {
    List<Field> columns = new ArrayList<>();
    for (Field column : table.columns()) {
      Option<String> sql = schema.apply(column.name()).getCurrentDefaultValue();
      String text =
          sql.isEmpty()
              ? null
              : text(sql.get(), schema.apply(column.name()).dataType(), column.name());
      columns.add(new Field(column.name(), column.type(), column.nullable(), column.doc(), text));
    }
    return new TableDefinition(
        columns, table.keys(), table.partitioning(), table.properties(), table.location());
  }

  /** Spark 3 has only the deprecated getter. */
  @SuppressWarnings("deprecation")
  static Change change(TableChange.UpdateColumnDefaultValue update, TableDefinition table) {
    List<String> path = List.of(update.fieldNames());
    String sql = update.newDefaultValue();
    DataType type = SparkTypes.struct(table.columns());
    for (String name : path) {
      type = ((StructType) type).apply(name).dataType();
    }
    return Change.setDefault(
        path, sql == null || sql.isEmpty() ? null : text(sql, type, String.join(".", path)));
  }

  /** The value in the form of {@link Field#writeDefault}, or null for a null. */
  static String text(String sql, DataType type, String column) {
    var query =
        SparkSession.active()
            .sql("SELECT CAST((\n" + sql + "\n) AS " + type.sql() + ")")
            .queryExecution();
    if (query.analyzed().containsPattern(TreePattern.CURRENT_LIKE())) {
      throw new FrazilException.Unsupported(
          "Iceberg stores only constants as defaults, and that of `%s` is %s"
              .formatted(column, sql));
    }
    Object value = query.executedPlan().executeCollect()[0].get(0, type);
    return value == null
        ? null
        : switch (SparkTypes.type(type, column).kind()) {
          case DECIMAL -> ((Decimal) value).toJavaBigDecimal().toPlainString();
          case DATE -> LocalDate.ofEpochDay((Integer) value).toString();
          case TIME -> DateTimeFormatter.ISO_LOCAL_TIME.format(LocalTime.ofNanoOfDay((Long) value));
          case TIMESTAMP -> time((Long) value);
          case TIMESTAMPTZ -> time((Long) value) + "+00:00";
          case BINARY -> HexFormat.of().formatHex((byte[]) value);
          default -> value.toString();
        };
  }

  private static String time(long micros) {
    return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(
        LocalDate.EPOCH.atStartOfDay().plus(micros, ChronoUnit.MICROS));
  }

  /**
   * A catalog cannot tell the defaults of a {@code REPLACE TABLE} from those that a query's columns
   * bring along from their tables, so it takes neither.
   */
  static BoxedUnit refuseInReplace(LogicalPlan plan) {
    if (plan instanceof ReplaceTable replace
        && replace.name() instanceof ResolvedIdentifier name
        && name.catalog() instanceof PathTables
        && Arrays.stream(replace.tableSchema().fields())
            .anyMatch(field -> field.getCurrentDefaultValue().isDefined())) {
      throw new FrazilException.Unsupported(
          "REPLACE TABLE takes no defaults. Give them afterwards, with ALTER COLUMN ... SET DEFAULT");
    }
    return BoxedUnit.UNIT;
  }
}
