package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.spark.row.SparkTypes;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.analysis.UnresolvedTableValuedFunction;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedArgumentExpression;
import org.apache.spark.sql.catalyst.plans.logical.LocalRelation;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.connector.read.LocalScan;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.Product;
import scala.Tuple3;

/**
 * {@code CALL} for Spark 3. It becomes a table function, whose first argument is the procedure's
 * name.
 */
final class Calls {
  private static final String FUNCTION = "frazil_call";
  private static final Pattern CALL =
      Pattern.compile(
          "(?is)(?:\\s|--[^\\n]*+|/\\*.*?\\*/)*+call\\s++((?:`[^`]*+`|[\\w.\\s])++)\\((\\s*+\\))?(.*)");

  private Calls() {}

  static void register(SparkSessionExtensions extensions) {
    extensions.injectTableFunction(
        new Tuple3<>(
            new FunctionIdentifier(FUNCTION),
            new ExpressionInfo(Calls.class.getName(), FUNCTION),
            arguments -> run(Line.toJava(arguments))));
  }

  /** Leaves any statement but a call of a procedure of ours as it is. */
  static String rewrite(String statement) {
    Matcher call = CALL.matcher(statement);
    if (!call.matches()) {
      return statement;
    }
    List<String> name = FrazilProvider.parts(call.group(1));
    return FullName.of(name).ours() == null
        ? statement
        : "SELECT * FROM %s(%s%s%s"
            .formatted(FUNCTION, text(name), call.group(2) == null ? ", " : ")", call.group(3));
  }

  private static String text(List<String> name) {
    byte[] quoted = SparkTypes.quote(name).getBytes(StandardCharsets.UTF_8);
    return "CAST(X'" + HexFormat.of().formatHex(quoted) + "' AS STRING)";
  }

  /** Takes over a call of a procedure of ours that the official extension has parsed. */
  static LogicalPlan adopt(LogicalPlan plan) {
    if (!plan.nodeName().equals("CallStatement")) {
      return plan;
    }
    List<String> name = OfficialPlans.list(plan.productElement(0), String.class);
    if (FullName.of(name).ours() == null) {
      return plan;
    }
    List<Expression> arguments = new ArrayList<>();
    arguments.add(Literal.fromObject(SparkTypes.quote(name)));
    for (Product argument : OfficialPlans.list(plan.productElement(1), Product.class)) {
      Expression value = (Expression) argument.productElement(argument.productArity() - 1);
      arguments.add(
          argument.productArity() == 1
              ? value
              : new NamedArgumentExpression((String) argument.productElement(0), value));
    }
    return new UnresolvedTableValuedFunction(
        Line.toScala(List.of(FUNCTION)), Line.toScala(arguments));
  }

  private static LogicalPlan run(List<Expression> arguments) {
    FullName name = FullName.of(FrazilProvider.parts(arguments.get(0).eval(null).toString()));
    SparkProcedure procedure = SparkProcedure.named(name.identifier(), name.ours());
    LocalScan result =
        procedure.call(bind(procedure.parameters(), arguments.subList(1, arguments.size())));
    return new LocalRelation(
        Line.toScala(List.copyOf(Line.toJava(DataTypeUtils.toAttributes(result.readSchema())))),
        Line.toScala(List.of(result.rows())),
        false);
  }

  private static InternalRow bind(StructType parameters, List<Expression> arguments) {
    List<String> names = List.of(parameters.fieldNames());
    Object[] values = new Object[names.size()];
    boolean[] isGiven = new boolean[names.size()];
    Option<String> zone =
        Option.apply(SparkSession.active().sessionState().conf().sessionLocalTimeZone());
    for (int i = 0; i < arguments.size(); i++) {
      Expression value = arguments.get(i);
      String name = i < names.size() ? names.get(i) : "number " + (i + 1);
      if (value instanceof NamedArgumentExpression named) {
        name = named.key().toLowerCase(Locale.ROOT);
        value = named.value();
      }
      int at = names.indexOf(name);
      if (at < 0 || isGiven[at]) {
        throw new FrazilException.InvalidArgument(
            "the argument `%s` is unknown or repeated; the procedure takes %s"
                .formatted(name, names));
      }
      DataType type = parameters.fields()[at].dataType();
      if (!Cast.canUpCast(value.dataType(), type)) {
        throw new FrazilException.InvalidArgument(
            "`%s` must be %s, not %s".formatted(name, type.sql(), value.dataType().sql()));
      }
      isGiven[at] = true;
      values[at] = new Cast(value, type, zone).eval(null);
    }
    return new GenericInternalRow(values);
  }
}
