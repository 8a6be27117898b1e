package dev.frazil.spark;

/**
 * The bucket function. Spark 3 joins two tables without a shuffle only if their counts are equal.
 */
interface Bucketing {
  /** Whether this function is the bucket transform. */
  boolean isBucket();
}
