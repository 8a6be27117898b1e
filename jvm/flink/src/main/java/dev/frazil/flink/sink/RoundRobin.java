package dev.frazil.flink.sink;

import java.util.Optional;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.api.transformations.SideOutputTransformation;
import org.apache.flink.streaming.api.transformations.UnionTransformation;
import org.apache.flink.streaming.runtime.partitioner.ForwardPartitioner;
import org.apache.flink.streaming.runtime.partitioner.RebalancePartitioner;
import org.apache.flink.streaming.runtime.partitioner.RescalePartitioner;
import org.apache.flink.streaming.runtime.partitioner.ShufflePartitioner;
import org.apache.flink.streaming.runtime.partitioner.StreamPartitioner;

/**
 * Finds where a job deals its records out to several subtasks whatever their key, so that one
 * change of a key can overtake another. Flink does that wherever the parallelism changes.
 *
 * <p>The search ends at an operator for which the job partitions its records itself, as with {@code
 * keyBy}. Such an operator emits each key's results from one subtask.
 */
final class RoundRobin {
  private RoundRobin() {}

  /**
   * Returns the name of an upstream operator that gets its records regardless of key, if any.
   *
   * @param isRead whether an operator of the sink reads the stream before the sink's own shuffle.
   *     If none does, that shuffle replaces any partitioner at the stream's end.
   */
  static Optional<String> before(Transformation<?> stream, boolean isRead) {
    if (isRead
        && stream instanceof PartitionTransformation<?> last
        && ignoresKeys(last.getPartitioner())
        && splits(last.getPartitioner(), stream, stream)) {
      return Optional.of("Frazil");
    }
    return search(stream, null, null).map(Transformation::getName);
  }

  /**
   * Of several partitioners in a row, Flink uses the last, which the search meets first.
   *
   * @param reader the operator that gets the step's records, or null for the sink
   */
  private static Optional<Transformation<?>> search(
      Transformation<?> step, Transformation<?> reader, StreamPartitioner<?> partitioner) {
    if (step instanceof PartitionTransformation<?> partition) {
      return inputs(step, reader, partitioner == null ? partition.getPartitioner() : partitioner);
    } else if (step instanceof UnionTransformation || step instanceof SideOutputTransformation) {
      return inputs(step, reader, partitioner);
    } else if (reader != null && !ignoresKeys(partitioner)) {
      return Optional.empty();
    } else if (reader != null && splits(partitioner, step, reader)) {
      return Optional.of(reader);
    }
    return inputs(step, step, null);
  }

  private static Optional<Transformation<?>> inputs(
      Transformation<?> step, Transformation<?> reader, StreamPartitioner<?> partitioner) {
    return step.getInputs().stream()
        .flatMap(input -> search(input, reader, partitioner).stream())
        .findFirst();
  }

  private static boolean ignoresKeys(StreamPartitioner<?> partitioner) {
    return partitioner == null
        || partitioner instanceof ForwardPartitioner
        || partitioner instanceof RescalePartitioner
        || partitioner instanceof RebalancePartitioner
        || partitioner instanceof ShufflePartitioner;
  }

  /** Whether the records of one subtask are spread over several. */
  private static boolean splits(
      StreamPartitioner<?> partitioner, Transformation<?> from, Transformation<?> to) {
    if (to.getParallelism() == 1 || partitioner instanceof ForwardPartitioner) {
      return false;
    } else if (partitioner instanceof RescalePartitioner) {
      return to.getParallelism() > from.getParallelism();
    }
    return partitioner != null || to.getParallelism() != from.getParallelism();
  }
}
