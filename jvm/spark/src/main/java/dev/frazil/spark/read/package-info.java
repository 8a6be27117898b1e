/** Internal: batch and streaming reads. */
package dev.frazil.spark.read;
