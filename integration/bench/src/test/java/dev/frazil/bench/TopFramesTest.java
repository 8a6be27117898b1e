package dev.frazil.bench;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class TopFramesTest {
  @Test
  void theInnerStageOfAStackCounts() {
    String row = "Task.run;dev/frazil/flink/row/RowWriter.write";
    String encoding =
        row + ";frazil_table::write::stage::Stages::write;frazil_format::parquet::write::rle::pack";
    assertThat(Stage.of(row)).isEqualTo(Stage.ROW_CONVERSION);
    assertThat(Stage.of(encoding)).isEqualTo(Stage.ENCODING);
    assertThat(Stage.of(encoding + ";ZSTD_compress2")).isEqualTo(Stage.COMPRESSION);
  }

  @Test
  void ranksFramesAndCountsARecursiveOneOnce() {
    assertThat(TopFrames.summarize("main;walk;walk 1\nmain;walk;<T as Write>::write 3\n"))
        .isEqualTo(
            """
            4 samples

            By stage:
            100.0%  engine

            In the frame itself:
             75.0%  <T as Write>::write
             25.0%  walk

            In the frame and all that it calls:
            100.0%  main
            100.0%  walk
             75.0%  <T as Write>::write
            """);
  }
}
