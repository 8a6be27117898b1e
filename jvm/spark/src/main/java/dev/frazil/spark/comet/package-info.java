/**
 * Internal: passes batches to and from Apache DataFusion Comet, uncopied. These classes are loaded
 * only where Comet is.
 */
package dev.frazil.spark.comet;
