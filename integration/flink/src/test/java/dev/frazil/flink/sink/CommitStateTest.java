package dev.frazil.flink.sink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.RecordCounts;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What savepoints hold. These bytes never change: a new version gets its own. */
class CommitStateTest {
  private static final String VERSION_1 =
      "465a4353" + "01" + "0000000000000009" + "0000000000000002" + "000000020708" + "0000000105";

  @Test
  void version1IsRead() {
    assertThat(CommitState.decode(HexFormat.of().parseHex(VERSION_1)))
        .isEqualTo(
            new CommitState.Committable(
                List.of(new Bytes(new byte[] {7, 8}), new Bytes(new byte[] {5})),
                new RecordCounts(9, 2)));
  }

  @Test
  void aNewerVersionIsRefused() {
    byte[] newer = HexFormat.of().parseHex(VERSION_1);
    newer[4] = 2;
    assertThatThrownBy(() -> CommitState.decode(newer)).hasMessageContaining("a newer Frazil");
  }
}
