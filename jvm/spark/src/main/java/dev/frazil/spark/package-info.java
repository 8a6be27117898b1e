/**
 * Frazil for Spark: the format {@code frazil}, {@link dev.frazil.spark.FrazilCatalog}, {@link
 * dev.frazil.spark.FrazilSessionCatalog} and {@link dev.frazil.spark.FrazilSparkSessionExtensions}.
 * Users name these in settings; no class here is meant to be called.
 */
package dev.frazil.spark;
