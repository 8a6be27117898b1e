package dev.frazil.bench;

/** An engine, which has its own classpath and its own binary row format. */
public enum Engine {
  FLINK,
  SPARK
}
