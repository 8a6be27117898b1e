package dev.frazil.spark.columnar;

import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.Line;
import dev.frazil.spark.write.TableWrite;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.RebalancePartitions;
import org.apache.spark.sql.catalyst.plans.logical.RepartitionOperation;
import org.apache.spark.sql.catalyst.plans.logical.RowLevelWrite;
import org.apache.spark.sql.catalyst.plans.logical.Union;
import org.apache.spark.sql.catalyst.plans.logical.V2WriteCommand;
import org.apache.spark.sql.execution.PlanLater;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.Product;
import scala.Some;

/** Puts the {@link Step}s before each write that can take whole batches, and plans them. */
public final class WriteStrategy extends SparkStrategy {
  @Override
  public scala.collection.immutable.List<SparkPlan> apply(LogicalPlan plan) {
    if (plan instanceof StepPlan step) {
      return Line.toScala(List.of(new StepExec(step.step, new PlanLater(step.child), List.of())));
    }
    if (plan instanceof V2WriteCommand command
        && !(plan instanceof RowLevelWrite)
        && !(command.query() instanceof StepPlan)) {
      for (Object member : members(plan)) {
        if (member instanceof Some<?> some
            && some.get() instanceof TableWrite write
            && write.takesBatches()) {
          LogicalPlan query = withSteps(command, write.plan());
          if (query instanceof StepPlan) {
            return Line.toScala(List.of(new PlanLater((LogicalPlan) command.withNewQuery(query))));
          }
        }
      }
    }
    return Line.toScala(List.of());
  }

  private static LogicalPlan withSteps(V2WriteCommand command, WritePlan plan) {
    LogicalPlan query = command.query();
    List<Attribute> columns = Line.toJava(query.output());

    if (plan.distribution() == WritePlan.Distribution.PARTITION
        && query instanceof RebalancePartitions shuffle
        && (!comparesAttempts() || !shuffle.child().exists(WriteStrategy::mayReorder))) {
      List<Attribute> packs = Packs.columns();
      Step pack = new Step(Step.Kind.PACK, plan, columns, packs, shuffle.numPartitions());
      // The constructor differs between the lines of Spark.
      Object[] arguments = members(shuffle);
      arguments[0] = Line.toScala(packs.subList(0, 1));
      arguments[1] = new StepPlan(pack, shuffle.child());
      Step unpack = new Step(Step.Kind.UNPACK, plan, columns, columns, 0);
      return new StepPlan(unpack, shuffle.makeCopy(arguments));
    }
    // Adaptive execution keeps to a user's repartition only if it sees that at the top of the
    // query.
    return query.exists(node -> node instanceof RepartitionOperation)
        ? query
        : new StepPlan(new Step(Step.Kind.BATCHES, plan, columns, columns, 0), query);
  }

  /**
   * Whether Spark gives up if a task that ran again has shuffled other rows. It allows for another
   * order of rows, but that makes other packs.
   */
  private static boolean comparesAttempts() {
    return SparkSession.active()
        .conf()
        .getOption("spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch")
        .exists(Boolean::parseBoolean);
  }

  private static boolean mayReorder(LogicalPlan node) {
    return node.children().nonEmpty()
        && !(node instanceof Project || node instanceof Filter || node instanceof Union);
  }

  private static Object[] members(Product node) {
    return IntStream.range(0, node.productArity()).mapToObj(node::productElement).toArray();
  }
}
