/** Internal: the SQL catalog and connector. */
package dev.frazil.flink.table;
