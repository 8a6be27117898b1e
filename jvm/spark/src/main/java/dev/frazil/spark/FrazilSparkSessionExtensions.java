package dev.frazil.spark;

import dev.frazil.bridge.Change;
import dev.frazil.spark.columnar.SkipRows;
import dev.frazil.spark.columnar.WriteStrategy;
import dev.frazil.spark.read.FileNameCheck;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.catalyst.parser.ParserInterface;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.internal.VariableSubstitution;
import scala.collection.immutable.Map;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/**
 * The SQL that Iceberg adds to Spark, for the tables of Frazil's catalogs: {@code
 * spark.sql.extensions=dev.frazil.spark.FrazilSparkSessionExtensions}. It may stand before or after
 * the official one.
 */
public final class FrazilSparkSessionExtensions
    extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
  private static final Pattern MAY_BE_OURS = Pattern.compile("(?i)\\b(alter|call)\\b");

  /** For Spark. */
  public FrazilSparkSessionExtensions() {}

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    extensions.injectParser((session, parser) -> before(parser));
    extensions.injectResolutionRule(session -> new OfficialPlans());
    extensions.injectResolutionRule(session -> new RelationOptions());
    extensions.injectResolutionRule(session -> new ViewQueries());
    extensions.injectCheckRule(session -> Defaults::refuseInReplace);
    extensions.injectPlannerStrategy(session -> new WriteStrategy());
    extensions.injectPlannerStrategy(session -> new FileNameCheck());
    extensions.injectColumnar(session -> new SkipRows());
    Line.register(extensions);
    return BoxedUnit.UNIT;
  }

  /**
   * A proxy, since each Spark adds methods, and the official procedures look for an interface of
   * their own.
   */
  private static ParserInterface before(ParserInterface parser) {
    Set<Class<?>> interfaces = new LinkedHashSet<>(Set.of(ParserInterface.class));
    interfaces.addAll(List.of(parser.getClass().getInterfaces()));
    InvocationHandler handler =
        (proxy, method, arguments) -> {
          if (method.getName().startsWith("parsePlan") && arguments[0] instanceof String text) {
            arguments[0] = rewrite(text);
          }
          try {
            Object parsed = method.invoke(parser, arguments);
            return parsed instanceof LogicalPlan plan ? ViewStatement.rewrite(plan) : parsed;
          } catch (InvocationTargetException e) {
            throw declared(e.getCause());
          }
        };
    return (ParserInterface)
        Proxy.newProxyInstance(
            parser.getClass().getClassLoader(), interfaces.toArray(Class<?>[]::new), handler);
  }

  /** A proxy hides what its interface does not declare, such as the official parser's errors. */
  private static Throwable declared(Throwable error) {
    if (error instanceof RuntimeException
        || error instanceof Error
        || error instanceof ParseException) {
      return error;
    }
    return Line.parseException(
        "PARSE_SYNTAX_ERROR",
        new Map.Map2<>("error", "this statement", "hint", ": " + error.getMessage()));
  }

  private static String rewrite(String text) {
    if (!MAY_BE_OURS.matcher(text).find()) {
      return text;
    }
    String statement = new VariableSubstitution().substitute(text);
    List<String> table = Change.tableOfStatement(statement);
    return !table.isEmpty() && FullName.of(table).isOurTable()
        ? Changes.wrap(table, statement)
        : Calls.rewrite(text);
  }
}
