/** Internal: the enumerator and the readers of the source. */
package dev.frazil.flink.source;
