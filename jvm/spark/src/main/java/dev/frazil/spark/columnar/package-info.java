/**
 * Internal: the operators that keep a write's input in columns. Spark has no interface for that, so
 * the session extensions put them into its plans.
 */
package dev.frazil.spark.columnar;
