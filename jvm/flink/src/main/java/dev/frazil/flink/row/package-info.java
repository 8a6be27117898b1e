/** Internal: Flink's types and rows in the bridge's terms. */
package dev.frazil.flink.row;
