package dev.frazil.spark.columnar;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.ForeignArray;
import java.util.List;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.LargeVarCharVector;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ArrowColumnVector;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.junit.jupiter.api.Test;

class ArrowVectorsTest {
  @Test
  void onlyPlainVectorsOfTheWritesTypesAreLent() {
    StructType ints = StructType.fromDDL("a INT");
    try (RootAllocator memory = new RootAllocator();
        IntVector vector = new IntVector("a", memory)) {
      vector.setSafe(1, 7);
      vector.setValueCount(2);
      ColumnVector[] plain = {new ArrowColumnVector(vector)};
      List<Long> buffers =
          List.of(vector.getValidityBufferAddress(), vector.getDataBufferAddress());
      assertThat(ArrowVectors.describe(ints, plain, 2))
          .containsExactly(new ForeignArray("i", "a", 2, 1, buffers, List.of()));
      assertThat(ArrowVectors.describe(StructType.fromDDL("a BIGINT"), plain, 2)).isNull();
      assertThat(ArrowVectors.describe(ints, plain, 3)).isNull();
      ColumnVector[] derived = {new ArrowColumnVector(vector) {}};
      assertThat(ArrowVectors.describe(ints, derived, 2)).isNull();
    }
  }

  @Test
  void largeStringsAreLeftToBeCopied() {
    try (RootAllocator memory = new RootAllocator();
        LargeVarCharVector vector = new LargeVarCharVector("a", memory)) {
      vector.setSafe(0, new byte[] {'x'});
      vector.setValueCount(1);

      ColumnVector[] vectors = {new ArrowColumnVector(vector)};
      assertThat(ArrowVectors.describe(StructType.fromDDL("a STRING"), vectors, 1)).isNull();
    }
  }
}
