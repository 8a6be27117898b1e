package dev.frazil.flink.table;

import dev.frazil.bridge.FrazilException;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.transformations.TwoInputTransformation;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;

/**
 * Guards an updating query whose table has a key that Flink was not told of.
 *
 * <p>After a shuffle by other columns, an update's two halves pass through different subtasks, and
 * the retraction may arrive last and delete the new row. Flink restores the order only for a
 * declared primary key.
 */
final class KeyOrder {
  /** Only the description of a top-N or a deduplication names the columns of its shuffle. */
  private static final Pattern SHUFFLE_COLUMNS = Pattern.compile("(?:partitionBy|key)=\\[([^]]*)]");

  private KeyOrder() {}

  static void require(
      DataStream<?> input, List<List<String>> key, String table, ReadableConfig configuration) {
    var materialize = ExecutionConfigOptions.TABLE_EXEC_SINK_UPSERT_MATERIALIZE;
    List<String> columns = key.stream().map(path -> String.join(".", path)).toList();
    if (configuration.get(materialize) != ExecutionConfigOptions.UpsertMaterialize.NONE
        && !isKept(input.getTransformation(), columns)) {
      throw new FrazilException.InvalidArgument(
          ("This query may reorder the changes of one key of %s. Declare PRIMARY KEY (%s) NOT"
                  + " ENFORCED on the table in Flink, or set `%s` to NONE if they stay in order")
              .formatted(table, String.join(", ", columns), materialize.key()));
    }
  }

  private static boolean isKept(Transformation<?> step, List<String> key) {
    // An aggregate gives the same result in any order, and one subtask emits each group's changes.
    if (step.getName().contains("GroupAggregate")) {
      return true;
    }
    boolean splitsKeys =
        step.getParallelism() != 1
            && shuffleKey(step) instanceof InternalTypeInfo<?>
            && !isShuffledWithin(step, key);
    return !splitsKeys && step.getInputs().stream().allMatch(input -> isKept(input, key));
  }

  private static boolean isShuffledWithin(Transformation<?> step, List<String> key) {
    Matcher by = SHUFFLE_COLUMNS.matcher(String.valueOf(step.getDescription()));
    return by.find() && key.containsAll(List.of(by.group(1).split(", ", -1)));
  }

  /** Null if the step's input is not shuffled by a key. */
  private static TypeInformation<?> shuffleKey(Transformation<?> step) {
    if (step instanceof OneInputTransformation<?, ?> one) {
      return one.getStateKeyType();
    }
    return step instanceof TwoInputTransformation<?, ?, ?> two ? two.getStateKeyType() : null;
  }
}
