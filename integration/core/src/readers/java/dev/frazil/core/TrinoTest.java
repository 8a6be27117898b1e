package dev.frazil.core;

import dev.frazil.core.ReadersColumn.Condition;
import dev.frazil.oracle.PythonReader.Query;
import java.util.List;
import java.util.function.Supplier;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Type;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Trino reads every type and both kinds of deletes, on all three format versions. */
class TrinoTest extends ReaderSuite {
  @AutoClose private static final Trino TRINO = new Trino();

  @ParameterizedTest
  @MethodSource("writes")
  void readsAndFiltersEachKeyTypeUnderEachTransform(int version, String mode) {
    assertReadsAndFiltersEachKeyTypeUnderEachTransform(version, mode);
  }

  @Override
  List<Supplier<List<List<Object>>>> read(List<Query> queries) {
    return queries.stream()
        .<Supplier<List<List<Object>>>>map(query -> () -> TRINO.read(query))
        .toList();
  }

  @Override
  boolean has(Type type) {
    return true;
  }

  @Override
  boolean mayMisread(Table table) {
    // It fails on a fixed value in a partition, as it does on one in a condition.
    return isPartitionedBy(table, "identity", type -> type.typeId() == Type.TypeID.FIXED);
  }

  @Override
  boolean mayMisread(ReadersTable table, Condition condition) {
    return switch (table.column.type.typeId()) {
      case FIXED -> true;
      // It may find only one of the two zeros.
      case FLOAT, DOUBLE -> ((Number) condition.constant).doubleValue() == 0;
      default -> false;
    };
  }
}
