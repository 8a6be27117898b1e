package dev.frazil.flink.table;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.transformations.TwoInputTransformation;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;

/**
 * An operator of a planned SQL query. A sink is not shown the plan, so this reads the operators'
 * types and the descriptions that {@code EXPLAIN} prints.
 *
 * @param key the positions of its output columns from which the table's key is computed
 */
record QueryStep(Transformation<?> operator, Set<Integer> key) {
  /** A string, a bracket or a comma, or the text between those. */
  private static final Pattern TOKEN = Pattern.compile("'[^']*'|[\\[\\](),]|[^'\\[\\](),]+");

  private static final Pattern ALIAS = Pattern.compile(" AS [^()']+$");

  /** Whether the operator's name or description has this text. */
  boolean says(String text) {
    return (operator.getName() + operator.getDescription()).contains(text);
  }

  /** The names of its output columns. */
  List<String> columns() {
    return names(operator.getOutputType());
  }

  /** The number of columns by which its input is shuffled. */
  int shuffleColumnCount() {
    if (operator instanceof OneInputTransformation<?, ?> one) {
      return names(one.getStateKeyType()).size();
    }
    return operator instanceof TwoInputTransformation<?, ?, ?> two
        ? names(two.getStateKeyType()).size()
        : 0;
  }

  private static List<String> names(TypeInformation<?> type) {
    return type instanceof InternalTypeInfo<?> info && info.toLogicalType() instanceof RowType row
        ? row.getFieldNames()
        : List.of();
  }

  /** The items of a list in the description, such as {@code select=[a, f(b, c) AS d]}. */
  List<String> list(String label) {
    String description = String.valueOf(operator.getDescription());
    int start = description.indexOf(label + "=[");
    List<String> items = new ArrayList<>();
    if (start < 0) {
      return items;
    }
    Matcher tokens = TOKEN.matcher(description.substring(start + label.length() + 2));
    StringBuilder item = new StringBuilder();
    for (int depth = 0; depth >= 0 && tokens.find(); ) {
      String token = tokens.group();
      depth += "([".contains(token) ? 1 : ")]".contains(token) ? -1 : 0;
      if (depth < 0 || (depth == 0 && token.equals(","))) {
        items.add(item.toString().strip());
        item.setLength(0);
      } else {
        item.append(token);
      }
    }
    return items;
  }

  /** The operators before it, with the key followed into their columns. */
  List<QueryStep> inputs() {
    List<QueryStep> inputs = new ArrayList<>();
    int offset = 0;
    for (Transformation<?> input : operator.getInputs()) {
      List<String> columns = names(input.getOutputType());
      inputs.add(new QueryStep(input, says("Calc(") ? computedFrom(columns) : shifted(offset)));
      // A join has its left input's columns and then its right one's.
      offset += operator instanceof TwoInputTransformation ? columns.size() : 0;
    }
    return inputs;
  }

  private Set<Integer> shifted(int offset) {
    return key.stream().map(position -> position - offset).collect(Collectors.toSet());
  }

  /** Those of a projection's input columns that its expressions for the key mention. */
  private Set<Integer> computedFrom(List<String> columns) {
    List<String> expressions = list("select");
    Set<Integer> used = new HashSet<>();
    for (int at = 0; at < expressions.size(); at++) {
      String expression = ALIAS.matcher(expressions.get(at)).replaceFirst("");
      for (int column = 0; key.contains(at) && column < columns.size(); column++) {
        String word = "(?<![\\w$'])" + Pattern.quote(columns.get(column)) + "(?![\\w$'(])";
        if (Pattern.compile(word).matcher(expression).find()) {
          used.add(column);
        }
      }
    }
    return used;
  }
}
