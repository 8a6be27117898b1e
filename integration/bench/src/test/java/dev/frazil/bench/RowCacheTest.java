package dev.frazil.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class RowCacheTest {
  private static final long SIZE = 20_003;

  @TempDir private Path home;

  @ParameterizedTest
  @EnumSource
  void replaysEveryGeneratedRowInOrder(Dataset dataset) throws IOException {
    RowCache cache = new RowCache(home, Engine.FLINK, dataset, SIZE);
    assertThat(cache.exists()).isFalse();
    cache.generate(() -> change -> ByteBuffer.wrap(text(change).getBytes(UTF_8)));
    assertThat(cache.exists()).isTrue();
    assertThat(cache.blocks()).isGreaterThan(1);

    List<String> replayed = new ArrayList<>();
    try (Block block = new Block(cache)) {
      for (int part = 0; part < Dataset.PARTS; part++) {
        for (int index = 0; index <= cache.blocks(); index++) {
          block.load(part, index);
          while (block.next()) {
            replayed.add(new String(block.bytes(), block.offset(), block.length(), UTF_8));
          }
        }
      }
    }
    assertThat(replayed)
        .hasSize((int) cache.rows())
        .isEqualTo(changes(dataset).stream().map(RowCacheTest::text).toList());
  }

  @Test
  void expectsWhatAMapHoldsAfterTheChanges() throws IOException {
    Map<Object, List<Object>> table = new HashMap<>();
    for (Change change : changes(Dataset.ORDERS)) {
      Object key = change.values().get(0);
      assertThat(table.containsKey(key)).isEqualTo(change.kind() != Change.Kind.INSERT);
      if (change.kind() == Change.Kind.DELETE) {
        table.remove(key);
      } else {
        table.put(key, change.values());
      }
    }
    Checksum.Builder live = new Checksum.Builder();
    table.values().forEach(live::addRow);

    RowCache cache = new RowCache(home, Engine.FLINK, Dataset.ORDERS, SIZE);
    cache.generate(() -> change -> ByteBuffer.allocate(Long.BYTES));
    assertThat(cache.expected()).isEqualTo(live.build());
    assertThat(cache.expected().rows()).isLessThan(cache.rows() / OrderChanges.PER_KEY);
  }

  @Test
  void givesEachPartOfLineItemItsOwnRangeOfKeys() {
    List<Long> first = Tpch.firstLineItemKeys(SIZE);
    Tpch tpch = new Tpch(Dataset.LINEITEM, SIZE);
    assertThat(tpch.part(0).map(change -> (Long) change.values().get(0)))
        .allMatch(key -> key >= first.get(0) && key < first.get(1));
    assertThat(tpch.part(1).map(change -> (Long) change.values().get(0)))
        .allMatch(key -> key >= first.get(1));
  }

  private static List<Change> changes(Dataset dataset) {
    List<Change> changes = new ArrayList<>();
    for (int part = 0; part < Dataset.PARTS; part++) {
      dataset.parts(SIZE).apply(part).forEach(changes::add);
    }
    return changes;
  }

  private static String text(Change change) {
    String text = change.toString();
    return text + " ".repeat(Math.floorMod(-text.length(), Long.BYTES));
  }
}
