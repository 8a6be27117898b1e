/** The program behind {@code frazil run}. Not public API. */
package dev.frazil.flink.job;
