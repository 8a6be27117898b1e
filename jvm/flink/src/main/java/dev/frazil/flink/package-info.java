/** Frazil's DataStream API. The packages under this one are internal. */
package dev.frazil.flink;
