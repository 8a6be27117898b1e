package dev.frazil.flink.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.ScanPlan;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Source state that earlier versions stored. These bytes never change. */
class StateTest {
  private static final String SPLIT =
      "0000000000000001 00000002 465a 0000000000000003 0000000000000004 00000005"
          + " 0000000000000006 00000007 0000000000000008";
  private static final String ENUMERATOR =
      "0002 7b7d 00000001 "
          + SPLIT
          + " 00000001 0000000000000001 0000000000000009"
          + " 0000000a 0000000b 000000000000000c 000000000000000d";

  private static byte[] bytes(String hex) {
    return HexFormat.of().parseHex(hex.replace(" ", ""));
  }

  @Test
  void stateOfVersion1IsRead() throws IOException {
    ScanPlan.Split work =
        new ScanPlan.Split(List.of(new Bytes(new byte[] {'F', 'Z'})), 3, 4, 5, 6, List.of());
    TableSplit split = new TableSplit(1, work, 7, 8);
    assertThat(TableSplit.SERIALIZER.deserialize(1, bytes(SPLIT))).isEqualTo(split);
    assertThat(EnumeratorState.SERIALIZER.deserialize(1, bytes(ENUMERATOR)))
        .isEqualTo(new EnumeratorState("{}", List.of(split), 10, 11, 12, 13, Map.of(1L, 9L)));
    assertThatThrownBy(() -> TableSplit.SERIALIZER.deserialize(3, bytes(SPLIT)))
        .hasMessageContaining("version 3");
  }

  @Test
  void aPieceThatSplitsShareIsStoredOnce() throws IOException {
    Bytes shared = new Bytes(new byte[10_000]);
    List<TableSplit> splits = new ArrayList<>();
    for (byte id = 0; id < 20; id++) {
      List<Bytes> pieces = List.of(new Bytes(new byte[] {id}), shared);
      splits.add(new TableSplit(id, new ScanPlan.Split(pieces, 3, 4, 5, 6, List.of()), 7, 8));
    }
    EnumeratorState state = new EnumeratorState("{}", splits, 10, 11, 12, 13, Map.of());
    byte[] stored = EnumeratorState.SERIALIZER.serialize(state);
    assertThat(stored).hasSizeLessThan(12_000);
    EnumeratorState restored = EnumeratorState.SERIALIZER.deserialize(2, stored);
    assertThat(restored).isEqualTo(state);
    assertThat(EnumeratorState.SERIALIZER.serialize(restored)).isEqualTo(stored);
  }
}
