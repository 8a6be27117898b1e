package dev.frazil.flink.sink;

import java.util.Optional;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.functions.RichFunction;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.SimpleUdfStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.StreamFilter;
import org.apache.flink.streaming.api.operators.StreamFlatMap;
import org.apache.flink.streaming.api.operators.StreamMap;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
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
 * keyBy}, and which may keep state. Such an operator decides the order of each key's results.
 */
final class RoundRobin {
  private final int defaultParallelism;
  private final boolean isBatch;

  RoundRobin(StreamExecutionEnvironment env) {
    defaultParallelism = env.getParallelism();
    isBatch =
        env.getConfiguration().get(ExecutionOptions.RUNTIME_MODE) == RuntimeExecutionMode.BATCH;
  }

  /**
   * The name of the operator that gets such records, if the stream comes from one.
   *
   * @param isRead whether an operator of the sink, which has the stream's parallelism, reads the
   *     stream. Otherwise the sink's own shuffle takes the place of one at the stream's end.
   */
  Optional<String> before(Transformation<?> stream, boolean isRead) {
    return search(stream, isRead ? new Reader("Frazil", parallelism(stream), true) : null, null);
  }

  /** An operator that gets a step's records. If it is stateless, it cannot restore their order. */
  private record Reader(String name, int parallelism, boolean isStateless) {}

  /**
   * Of several partitioners in a row, Flink uses the last, which the search meets first.
   *
   * @param reader null for the sink's own shuffle
   */
  private Optional<String> search(
      Transformation<?> step, Reader reader, StreamPartitioner<?> partitioner) {
    if (step instanceof PartitionTransformation<?> partition) {
      return inputs(step, reader, partitioner == null ? partition.getPartitioner() : partitioner);
    } else if (step instanceof UnionTransformation || step instanceof SideOutputTransformation) {
      return inputs(step, reader, partitioner);
    } else if (reader != null && !ignoresKeys(partitioner) && !reader.isStateless()) {
      return Optional.empty();
    } else if (reader != null && ignoresKeys(partitioner) && splits(partitioner, step, reader)) {
      return Optional.of(reader.name());
    }
    boolean isStateless = isStateless(step);
    // In batch mode Flink sorts the input of a keyed operator, and not stably.
    if (isBatch
        && isStateless
        && ((OneInputTransformation<?, ?>) step).getStateKeySelector() != null) {
      return Optional.of(step.getName());
    }
    return inputs(step, new Reader(step.getName(), parallelism(step), isStateless), null);
  }

  private Optional<String> inputs(
      Transformation<?> step, Reader reader, StreamPartitioner<?> partitioner) {
    return step.getInputs().stream()
        .flatMap(input -> search(input, reader, partitioner).stream())
        .findFirst();
  }

  /** Only a rich function has access to state. */
  private static boolean isStateless(Transformation<?> step) {
    if (step instanceof OneInputTransformation<?, ?> one
        && one.getOperatorFactory() instanceof SimpleUdfStreamOperatorFactory<?> factory) {
      Object operator = factory.getOperator();
      return !(factory.getUserFunction() instanceof RichFunction)
          && (operator instanceof StreamMap
              || operator instanceof StreamFilter
              || operator instanceof StreamFlatMap);
    }
    return false;
  }

  private int parallelism(Transformation<?> step) {
    return step.getParallelism() > 0 ? step.getParallelism() : defaultParallelism;
  }

  private static boolean ignoresKeys(StreamPartitioner<?> partitioner) {
    return partitioner == null
        || partitioner instanceof ForwardPartitioner
        || partitioner instanceof RescalePartitioner
        || partitioner instanceof RebalancePartitioner
        || partitioner instanceof ShufflePartitioner;
  }

  /** Whether one subtask's records go to several. */
  private boolean splits(StreamPartitioner<?> partitioner, Transformation<?> from, Reader to) {
    if (to.parallelism() == 1 || partitioner instanceof ForwardPartitioner) {
      return false;
    } else if (partitioner instanceof RescalePartitioner) {
      return to.parallelism() > parallelism(from);
    }
    return partitioner != null || to.parallelism() != parallelism(from);
  }
}
