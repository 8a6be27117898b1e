/**
 * Frazil for Spark: the format {@code frazil} and {@link dev.frazil.spark.FrazilCatalog}. Users
 * name these in settings; no class here is meant to be called.
 */
package dev.frazil.spark;
