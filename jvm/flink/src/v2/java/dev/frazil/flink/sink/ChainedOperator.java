package dev.frazil.flink.sink;

import org.apache.flink.streaming.api.operators.AbstractStreamOperator;

/** An operator that may join its input's chain, as all do since Flink 2. */
abstract class ChainedOperator<T> extends AbstractStreamOperator<T> {
  private static final long serialVersionUID = 1L;
}
