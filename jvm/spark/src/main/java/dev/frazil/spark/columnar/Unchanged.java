package dev.frazil.spark.columnar;

import dev.frazil.spark.Line;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.ArrayTransform;
import org.apache.spark.sql.catalyst.expressions.CreateNamedStruct;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.LambdaFunction;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.MapFromArrays;
import org.apache.spark.sql.catalyst.expressions.MapKeys;
import org.apache.spark.sql.catalyst.expressions.MapValues;
import org.apache.spark.sql.catalyst.expressions.objects.AssertNotNull;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/**
 * Sees through what Spark puts around a column to fit it to a table. It checks required fields for
 * nulls, which the writer does too, and for that it takes nested values apart and rebuilds them.
 */
final class Unchanged {
  private Unchanged() {}

  /** The innermost expression that has the same values as this one. */
  static Expression source(Expression value) {
    if (value instanceof Alias || value instanceof AssertNotNull) {
      return source(value.children().head());
    }
    if (value instanceof If choice
        && choice.predicate() instanceof IsNull test
        && choice.trueValue() instanceof Literal literal
        && literal.value() == null
        && rebuilds(choice.falseValue(), source(test.child()))) {
      return source(test.child());
    }
    if (value instanceof CreateNamedStruct struct
        && struct.valExprs().nonEmpty()
        && source(struct.valExprs().head()) instanceof GetStructField first
        && !first.child().nullable()
        && rebuilds(struct, source(first.child()))) {
      return source(first.child());
    }
    if (value instanceof ArrayTransform list
        && list.function() instanceof LambdaFunction function
        && source(function.function()).semanticEquals((Expression) function.arguments().head())) {
      return source(list.argument());
    }
    if (value instanceof MapFromArrays map
        && keepsKeys(map)
        && source(map.left()) instanceof MapKeys keys
        && source(map.right()) instanceof MapValues values
        && isSame(source(keys.child()), source(values.child()))) {
      return source(keys.child());
    }
    return value;
  }

  /**
   * Building a map may drop repeated keys, and turns a key of -0.0 into 0.0. A user who asks for
   * that does not transform the keys or values, as Spark does to check them.
   */
  private static boolean keepsKeys(MapFromArrays map) {
    DataType key = map.dataType().keyType();
    return (map.left() instanceof ArrayTransform || map.right() instanceof ArrayTransform)
        && SQLConf.get().getConfString("spark.sql.mapKeyDedupPolicy").equalsIgnoreCase("EXCEPTION")
        && !key.equals(DataTypes.FloatType)
        && !key.equals(DataTypes.DoubleType);
  }

  private static boolean isSame(Expression one, Expression other) {
    return (one instanceof GetStructField first && other instanceof GetStructField second)
        ? first.ordinal() == second.ordinal()
            && isSame(source(first.child()), source(second.child()))
        : one.semanticEquals(other);
  }

  /** Whether {@code value} is a struct of all the fields of {@code whole}, in their order. */
  private static boolean rebuilds(Expression value, Expression whole) {
    if (!(value instanceof CreateNamedStruct struct
        && whole.dataType() instanceof StructType type)) {
      return false;
    }
    List<Expression> fields = Line.toJava(struct.valExprs());
    for (int at = 0; at < fields.size(); at++) {
      if (!(source(fields.get(at)) instanceof GetStructField field
          && field.ordinal() == at
          && isSame(source(field.child()), whole))) {
        return false;
      }
    }
    return fields.size() == type.size();
  }
}
