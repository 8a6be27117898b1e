/**
 * Internal: passes batches to and from Apache DataFusion Comet, uncopied. Comet's own classes are
 * loaded only where a session has it.
 */
package dev.frazil.spark.comet;
