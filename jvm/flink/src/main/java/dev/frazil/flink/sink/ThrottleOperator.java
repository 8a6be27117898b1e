package dev.frazil.flink.sink;

import dev.frazil.bridge.RateLimit;
import java.io.Serializable;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.FilterFunction;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Keeps a sink to its rate limit. The job's clock is one of the JobManager's global aggregates. */
final class ThrottleOperator<T> extends ChainedOperator<T> implements OneInputStreamOperator<T, T> {
  private static final long serialVersionUID = 1L;

  /** The bytes of a record. */
  interface Size<T> extends Serializable {
    int of(T record);
  }

  private final RateLimit limit;
  private final Size<T> size;
  private final FilterFunction<T> counted;
  private transient RateLimit.Meter meter;

  ThrottleOperator(RateLimit limit, Size<T> size, FilterFunction<T> counted) {
    this.counted = counted;
    this.limit = limit;
    this.size = size;
  }

  @Override
  public void open() {
    meter = limit.meter(getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks());
  }

  /** Pauses are short, and the task takes its checkpoints between them. */
  @Override
  public void processElement(StreamRecord<T> record) throws Exception {
    if (counted.filter(record.getValue())
        && meter.add(1, meter.countsBytes() ? size.of(record.getValue()) : 0)) {
      String clock = "frazil-rate-limit-" + getOperatorID();
      TimeUnit.NANOSECONDS.sleep(
          getRuntimeContext()
              .getGlobalAggregateManager()
              .updateGlobalAggregate(clock, meter.take(), new Booking()));
    }
    output.collect(record);
  }

  private record Booked(RateLimit.Clock clock, long pause) {}

  private static final class Booking implements AggregateFunction<Long, Booked, Long> {
    private static final long serialVersionUID = 1L;

    @Override
    public Booked createAccumulator() {
      return new Booked(new RateLimit.Clock(), 0);
    }

    @Override
    public Booked add(Long nanos, Booked last) {
      return new Booked(last.clock(), last.clock().book(nanos));
    }

    @Override
    public Long getResult(Booked last) {
      return last.pause();
    }

    @Override
    public Booked merge(Booked first, Booked second) {
      throw new UnsupportedOperationException("A job has one clock");
    }
  }
}
