package dev.frazil.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class ChecksumTest {
  private static final List<Object> FIRST = List.of(1L, 2, "ab");
  private static final List<Object> SECOND = List.of(3L, 0, "cd");

  @Test
  void ignoresTheOrderAndGroupingOfRows() {
    assertThat(of(FIRST, SECOND))
        .isEqualTo(of(SECOND, FIRST))
        .isEqualTo(of(FIRST).plus(of(SECOND)));
  }

  @Test
  void noticesWrongMovedAndRepeatedValues() {
    assertThat(
            List.of(
                of(FIRST, SECOND),
                of(FIRST, FIRST),
                of(FIRST, List.of(3L, 0, "dc")),
                of(FIRST, List.of(0L, 3, "cd")),
                of(FIRST, Arrays.asList(3L, null, "cd")),
                of(List.of(1L, 2, "cd"), List.of(3L, 0, "ab"))))
        .doesNotHaveDuplicates();
  }

  @Test
  void survivesAFile() {
    Checksum negative = new Checksum(7, -5);
    assertThat(Checksum.parse(negative.format())).isEqualTo(negative);
  }

  private static Checksum of(List<?>... rows) {
    Checksum.Builder builder = new Checksum.Builder();
    Arrays.stream(rows).forEach(builder::addRow);
    return builder.build();
  }
}
