/** Internal: the procedures of {@code CALL}. */
package dev.frazil.flink.procedure;
