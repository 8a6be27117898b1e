/**
 * Independent readers and test data, shared by the integration tests. Nothing here calls Frazil.
 *
 * <p>It names no Parquet, Avro, Jackson or Guava class, because the official runtime jars relocate
 * those. A failed check throws {@link java.lang.AssertionError}.
 */
package dev.frazil.oracle;
