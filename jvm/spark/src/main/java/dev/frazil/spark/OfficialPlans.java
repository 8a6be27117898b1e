package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.spark.row.SparkTypes;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.connector.expressions.Transform;
import scala.Option;
import scala.Product;

/**
 * Where the official extension parses first, takes over its statements about our tables. Its
 * classes need not be there, so they are known by name, and spelt as SQL again.
 */
final class OfficialPlans extends Rule<LogicalPlan> {
  private static final Map<String, Function<Product, String>> STATEMENTS =
      Map.of(
          "AddPartitionField", p -> "ADD PARTITION FIELD " + field(p, 1) + optional(" AS %s", p, 2),
          "DropPartitionField", p -> "DROP PARTITION FIELD " + field(p, 1),
          "ReplacePartitionField",
              p ->
                  "REPLACE PARTITION FIELD "
                      + field(p, 1)
                      + " WITH "
                      + field(p, 2)
                      + optional(" AS %s", p, 3),
          "SetIdentifierFields", p -> "SET IDENTIFIER FIELDS " + columns(p),
          "DropIdentifierFields", p -> "DROP IDENTIFIER FIELDS " + columns(p),
          "SetWriteDistributionAndOrdering", OfficialPlans::write,
          "CreateOrReplaceBranch", p -> reference("BRANCH", p),
          "CreateOrReplaceTag", p -> reference("TAG", p),
          "DropBranch", p -> "DROP BRANCH " + flag("IF EXISTS ", p, 2) + name(p.productElement(1)),
          "DropTag", p -> "DROP TAG " + flag("IF EXISTS ", p, 2) + name(p.productElement(1)));

  /** How Iceberg Java prints a term, as in {@code bucket[4](ref(name="id"))}. */
  private static final Pattern TERM =
      Pattern.compile("(?s)(?:(\\w+)(?:\\[(\\d+)])?\\()?ref\\(name=\"(.*)\"\\)\\)?");

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    Function<Product, String> statement = STATEMENTS.get(plan.nodeName());
    if (statement == null || !(plan.productElement(0) instanceof scala.collection.Seq)) {
      return Calls.adopt(plan);
    }
    List<String> table = list(plan.productElement(0), String.class);
    if (!FullName.of(table).isOurTable()) {
      return plan;
    }
    try {
      return SparkSession.active()
          .sessionState()
          .sqlParser()
          .parsePlan(Changes.wrap(table, "ALTER TABLE t " + statement.apply(plan)));
    } catch (ParseException e) {
      throw new FrazilException("Cannot take over " + plan.nodeName(), e);
    }
  }

  static <T> List<T> list(Object values, Class<T> type) {
    return Line.toJava((scala.collection.Seq<?>) values).stream().map(type::cast).toList();
  }

  private static String name(Object name) {
    return SparkTypes.quote(List.of((String) name));
  }

  private static String column(String dotted) {
    return SparkTypes.quote(List.of(dotted.split("\\.", -1)));
  }

  private static String columns(Product plan) {
    return list(plan.productElement(1), String.class).stream()
        .map(OfficialPlans::column)
        .collect(Collectors.joining(", "));
  }

  private static String field(Product plan, int at) {
    return Partitions.toIceberg((Transform) plan.productElement(at)).toSql();
  }

  private static String flag(String words, Product plan, int at) {
    return (Boolean) plan.productElement(at) ? words : "";
  }

  private static String optional(String form, Product plan, int at) {
    Option<?> value = (Option<?>) plan.productElement(at);
    return value.isEmpty()
        ? ""
        : String.format(form, value.get() instanceof String text ? name(text) : value.get());
  }

  private static String minutes(String words, Product options, int at) {
    Option<?> millis = (Option<?>) options.productElement(at);
    return millis.isEmpty() ? "" : words + (Long) millis.get() / 60_000 + " MINUTES";
  }

  private static String reference(String kind, Product plan) {
    Product options = (Product) plan.productElement(2);
    String verb =
        (flag("CREATE", plan, 3) + " " + flag("REPLACE", plan, 4)).strip().replace(" ", " OR ");
    String retention =
        kind.equals("TAG") ? "" : optional(" %s SNAPSHOTS", options, 1) + minutes(" ", options, 2);
    return verb
        + " "
        + kind
        + " "
        + flag("IF NOT EXISTS ", plan, 5)
        + name(plan.productElement(1))
        + optional(" AS OF VERSION %s", options, 0)
        + minutes(" RETAIN ", options, options.productArity() - 1)
        + (retention.isEmpty() ? "" : " WITH SNAPSHOT RETENTION" + retention);
  }

  private static String write(Product plan) {
    String order =
        list(plan.productElement(2), Product.class).stream()
            .map(OfficialPlans::sortTerm)
            .collect(Collectors.joining(", "));
    String local = order.isEmpty() ? "" : " LOCALLY ORDERED BY " + order;
    return switch (optional("%s", plan, 1)) {
      case "RANGE" -> "WRITE ORDERED BY " + order;
      case "HASH" -> "WRITE DISTRIBUTED BY PARTITION" + local;
      default -> order.isEmpty() ? "WRITE UNORDERED" : "WRITE" + local;
    };
  }

  private static String sortTerm(Product term) {
    Matcher parts = TERM.matcher(term.productElement(0).toString());
    if (!parts.matches()) {
      throw new FrazilException.Unsupported(
          "A table cannot be ordered by " + term.productElement(0));
    }
    String width = parts.group(2) == null ? "" : parts.group(2) + ", ";
    String column = column(parts.group(3));
    return (parts.group(1) == null ? column : parts.group(1) + "(" + width + column + ")")
        + " "
        + term.productElement(1)
        + " "
        + term.productElement(2);
  }
}
