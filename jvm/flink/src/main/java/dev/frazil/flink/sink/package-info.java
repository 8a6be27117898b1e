/** Internal: the operators of the sink. */
package dev.frazil.flink.sink;
