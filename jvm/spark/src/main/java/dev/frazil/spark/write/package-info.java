/** Internal: batch and streaming writes. */
package dev.frazil.spark.write;
