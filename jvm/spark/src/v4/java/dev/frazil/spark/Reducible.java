package dev.frazil.spark;

import dev.frazil.bridge.PartitionField.Transform;
import java.io.Serializable;
import java.math.BigInteger;
import org.apache.spark.sql.connector.catalog.functions.Reducer;
import org.apache.spark.sql.connector.catalog.functions.ReducibleFunction;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;

/**
 * Lets Spark join tables without a shuffle if their numbers of buckets have a common divisor, or if
 * one has hours and the other days.
 */
interface Reducible extends ReducibleFunction<Integer, Integer> {
  Transform transform();

  private static boolean is(Object function, Transform transform) {
    return function instanceof Reducible own && own.transform() == transform;
  }

  @Override
  default Reducer<Integer, Integer> reducer(
      int count, ReducibleFunction<?, ?> other, int otherCount) {
    int common = BigInteger.valueOf(count).gcd(BigInteger.valueOf(otherCount)).intValue();
    boolean areBuckets = is(this, Transform.BUCKET) && is(other, Transform.BUCKET);
    return areBuckets && common > 1 && common < count ? new Fewer(common) : null;
  }

  @Override
  default Reducer<Integer, Integer> reducer(ReducibleFunction<?, ?> other) {
    return is(this, Transform.HOUR) && is(other, Transform.DAY) ? new DayOfHour() : null;
  }

  /** Both count from 1970. */
  record DayOfHour() implements Reducer<Integer, Integer>, Serializable {
    @Override
    public Integer reduce(Integer hour) {
      return hour == null ? null : Math.floorDiv(hour, 24);
    }

    /** Spark 4.3 asks for this. */
    @SuppressWarnings("MissingOverride")
    public DataType resultType() {
      return DataTypes.DateType;
    }
  }

  /** Maps a bucket to the one that its rows would have among fewer buckets. */
  record Fewer(int count) implements Reducer<Integer, Integer>, Serializable {
    @Override
    public Integer reduce(Integer bucket) {
      return bucket == null ? null : bucket % count;
    }

    /** Spark 4.3 asks for this. */
    @SuppressWarnings("MissingOverride")
    public DataType resultType() {
      return DataTypes.IntegerType;
    }
  }
}
