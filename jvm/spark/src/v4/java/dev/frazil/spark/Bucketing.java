package dev.frazil.spark;

import java.io.Serializable;
import java.math.BigInteger;
import org.apache.spark.sql.connector.catalog.functions.Reducer;
import org.apache.spark.sql.connector.catalog.functions.ReducibleFunction;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;

/** Lets Spark join tables without a shuffle if their numbers of buckets have a common divisor. */
interface Bucketing extends ReducibleFunction<Integer, Integer> {
  /** Whether this function is the bucket transform. */
  boolean isBucket();

  @Override
  default Reducer<Integer, Integer> reducer(
      int count, ReducibleFunction<?, ?> other, int otherCount) {
    int common = BigInteger.valueOf(count).gcd(BigInteger.valueOf(otherCount)).intValue();
    boolean areBuckets = isBucket() && other instanceof Bucketing function && function.isBucket();
    return areBuckets && common > 1 && common < count ? new Fewer(common) : null;
  }

  @Override
  default Reducer<Integer, Integer> reducer(ReducibleFunction<?, ?> other) {
    return null;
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
