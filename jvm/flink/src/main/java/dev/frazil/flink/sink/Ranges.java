package dev.frazil.flink.sink;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.functions.AggregateFunction;

/**
 * Runs on the JobManager, and cuts the routers' samples of sort keys into slices of equal weight.
 * Messages are arrays, since Flink's RPC knows no class of ours: a sample starts with its subtask,
 * the number of subtasks and the number of rows that it stands for, and the answer is the middle
 * key of each slice.
 */
record Ranges(int slices) implements AggregateFunction<long[][], Ranges.State, long[][]> {
  /** The last sample of each subtask. */
  static final class State {
    private final Map<Long, long[][]> samples = new HashMap<>();
    private long[][] keys;
    private int unseen;
  }

  @Override
  public State createAccumulator() {
    return new State();
  }

  @Override
  public State add(long[][] sample, State state) {
    state.samples.put(sample[0][0], sample);
    state.samples.keySet().removeIf(subtask -> subtask >= sample[0][1]);
    // Sorting after each of a thousand messages would hold up the JobManager.
    if (++state.unseen >= state.samples.size() / 4) {
      state.unseen = 0;
      state.keys = cut(state);
    }
    return state;
  }

  private long[][] cut(State state) {
    List<Map.Entry<long[], Double>> all = new ArrayList<>();
    for (long[][] sample : state.samples.values()) {
      double rows = (double) sample[0][2] / (sample.length - 1);
      Arrays.stream(sample).skip(1).forEach(key -> all.add(Map.entry(key, rows)));
    }
    all.sort(Map.Entry.comparingByKey(Arrays::compare));
    double each = all.stream().mapToDouble(Map.Entry::getValue).sum() / slices;
    long[][] keys = new long[slices][];
    double passed = 0;
    for (int slice = 0, at = 0; slice < slices; slice++) {
      while (at < all.size() - 1 && passed + all.get(at).getValue() < (slice + 0.5) * each) {
        passed += all.get(at++).getValue();
      }
      keys[slice] = all.get(at).getKey();
    }
    return keys;
  }

  @Override
  public long[][] getResult(State state) {
    return state.keys;
  }

  @Override
  public State merge(State first, State second) {
    throw new UnsupportedOperationException("Flink merges no global aggregates");
  }
}
