/** Internal: Spark's types and rows in the bridge's terms. */
package dev.frazil.spark.row;
