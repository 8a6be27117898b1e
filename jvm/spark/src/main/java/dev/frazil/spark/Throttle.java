package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.RateLimit;
import java.io.Serializable;
import java.util.AbstractMap;
import java.util.HashMap;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.rpc.ThreadSafeRpcEndpoint;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.RpcUtils;
import scala.PartialFunction;
import scala.reflect.ClassTag;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Internal: keeps a task to its job's rate limit. The job's clock is on the driver. */
public final class Throttle {
  private static final String ENDPOINT = "frazil-rate-limit";
  private static final Map<RpcEnv, Boolean> SERVED = new WeakHashMap<>();

  /** What the driver sends to the tasks that share a limit. */
  public record Job(RateLimit limit, String clock, int tasks) implements Serializable {
    /** Null if there is no limit. */
    public Throttle open() {
      return limit.isSet() ? new Throttle(this) : null;
    }
  }

  private final String clock;
  private final RateLimit.Meter meter;
  private final RpcEndpointRef driver;

  private Throttle(Job job) {
    clock = job.clock();
    meter = job.limit().meter(job.tasks());
    driver = RpcUtils.makeDriverRef(ENDPOINT, SparkEnv.get().conf(), SparkEnv.get().rpcEnv());
  }

  /** On the driver: prepares a limit. Jobs with the same {@code clock} share it. */
  public static synchronized Job job(RateLimit limit, String clock) {
    RpcEnv env = SparkEnv.get().rpcEnv();
    if (limit.isSet() && SERVED.put(env, true) == null) {
      env.setupEndpoint(ENDPOINT, new Clocks(env));
    }
    return new Job(limit, clock, SparkSession.active().sparkContext().defaultParallelism());
  }

  public boolean countsBytes() {
    return meter.countsBytes();
  }

  /** Pauses as long as these take. */
  public void pass(long rows, long bytes) {
    if (meter.add(rows, bytes)) {
      settle();
    }
  }

  /** Pauses for all that has passed. Else many short tasks would go free. */
  public void settle() {
    var booking = new AbstractMap.SimpleEntry<>(clock, meter.take());
    try {
      TimeUnit.NANOSECONDS.sleep(driver.askSync(booking, ClassTag.<Long>apply(Long.class)));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FrazilException.Interrupted("the task was interrupted in its rate limit");
    }
  }

  /** Messages are read without the job's classes, so they are the JDK's. */
  private static final class Clocks implements ThreadSafeRpcEndpoint {
    private final RpcEnv env;
    private final Map<Object, RateLimit.Clock> clocks = new HashMap<>();

    Clocks(RpcEnv env) {
      this.env = env;
    }

    @Override
    public RpcEnv rpcEnv() {
      return env;
    }

    private long book(Map.Entry<?, ?> booking) {
      if (!clocks.containsKey(booking.getKey())) {
        clocks.values().removeIf(RateLimit.Clock::isIdle);
        clocks.put(booking.getKey(), new RateLimit.Clock());
      }
      return clocks.get(booking.getKey()).book((Long) booking.getValue());
    }

    @Override
    public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext call) {
      return new AbstractPartialFunction<>() {
        @Override
        public boolean isDefinedAt(Object message) {
          return message instanceof Map.Entry;
        }

        @Override
        public BoxedUnit apply(Object message) {
          call.reply(book((Map.Entry<?, ?>) message));
          return BoxedUnit.UNIT;
        }
      };
    }
  }
}
