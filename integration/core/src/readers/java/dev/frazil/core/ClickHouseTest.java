package dev.frazil.core;

import dev.frazil.core.ReadersColumn.Comparison;
import dev.frazil.core.ReadersColumn.Condition;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.PythonReader.Query;
import dev.frazil.oracle.Tables;
import java.time.temporal.ChronoField;
import java.time.temporal.TemporalAccessor;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Type.TypeID;
import org.apache.iceberg.types.Types.DecimalType;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** ClickHouse reads in the process of its Python package, {@code chdb}. */
class ClickHouseTest extends ReaderSuite {

  /** On version 3 these upserts leave deletion vectors in either mode. */
  @ParameterizedTest
  @CsvSource({"1, append", "2, equality", "2, index", "3, append"})
  void readsAndFiltersEachKeyTypeUnderEachTransform(int version, String mode) {
    assertReadsAndFiltersEachKeyTypeUnderEachTransform(version, mode);
  }

  @Override
  List<Supplier<List<List<Object>>>> read(List<Query> queries) {
    return PythonReader.attempt("ClickHouse", queries);
  }

  /** It reads a null list or map as an empty one, and a null struct as one of zeros and nulls. */
  @Override
  Object expected(Type type, Object value) {
    if (value == null && type.isStructType()) {
      return type.asStructType().fields().stream()
          .map(field -> field.isRequired() ? 0 : expected(field.type(), null))
          .toList();
    } else if (value == null) {
      return type.isListType() ? List.of() : type.isMapType() ? Map.of() : null;
    } else if (value instanceof List<?> members) {
      List<NestedField> fields = type.asNestedType().fields();
      return IntStream.range(0, members.size())
          .mapToObj(i -> expected(fields.get(type.isListType() ? 0 : i).type(), members.get(i)))
          .toList();
    }
    return value;
  }

  @Override
  boolean has(Type type) {
    // It cuts a time to whole seconds.
    return !type.isVariantType() && type.typeId() != TypeID.TIME;
  }

  @Override
  boolean mayMisread(Table table) {
    // It reads null, and not the default, from a file that lacks the column.
    boolean hasDefaults =
        table.schema().columns().stream().anyMatch(c -> c.initialDefaultLiteral() != null);
    // It fails to open these partitions.
    boolean hasOddPartitions =
        isPartitionedBy(
                table,
                "identity",
                type -> Set.of(TypeID.UUID, TypeID.TIMESTAMP_NANO).contains(type.typeId()))
            || isPartitionedBy(
                table,
                "truncate",
                type -> type instanceof DecimalType decimal && decimal.precision() > 18);
    return hasDefaults
        || hasOddPartitions
        || Tables.deleteFiles(table).stream().anyMatch(file -> mayMisread(table, file));
  }

  private static boolean mayMisread(Table table, DeleteFile file) {
    // It refuses deletion vectors, and applies no unpartitioned equality delete to a partition.
    return file.format() == FileFormat.PUFFIN
        || (file.content() == FileContent.EQUALITY_DELETES
            && table.spec().isPartitioned()
            && table.specs().get(file.specId()).isUnpartitioned());
  }

  @Override
  boolean mayMisread(ReadersTable table, Condition condition) {
    boolean isEquality = condition.comparison == Comparison.EQUAL;
    return switch (table.column.type.typeId()) {
      // It misses time partitions before 1970 and in the far future.
      case DATE, TIMESTAMP, TIMESTAMP_NANO ->
          Set.of("year", "month", "day", "hour").contains(table.transform)
              && (condition.isNegative() || year(condition) > 2105);
      // It orders UUIDs by their second half, and looks for one in the wrong bucket.
      case UUID -> !isEquality || table.transform.equals("bucket");
      // It misses some partitions of truncated bytes.
      case BINARY -> table.transform.equals("truncate");
      default -> false;
    };
  }

  private static int year(Condition condition) {
    return ((TemporalAccessor) condition.constant).get(ChronoField.YEAR);
  }
}
