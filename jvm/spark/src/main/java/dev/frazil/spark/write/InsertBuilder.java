package dev.frazil.spark.write;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.read.Predicates;
import dev.frazil.spark.row.SparkTypes;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.SupportsDynamicOverwrite;
import org.apache.spark.sql.connector.write.SupportsOverwriteV2;
import org.apache.spark.sql.connector.write.Write;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.internal.connector.SupportsStreamingUpdateAsAppend;

/** An append or an upsert, unless Spark makes an overwrite of it. */
public class InsertBuilder implements SupportsOverwriteV2, SupportsDynamicOverwrite {
  private final Destination destination;
  private final LogicalWriteInfo info;
  private WritePlan plan;
  private JobCommit.Removal removal = JobCommit.Removal.NONE;

  private InsertBuilder(Destination destination, LogicalWriteInfo info, WritePlan plan) {
    this.destination = destination;
    this.info = info;
    this.plan = plan;
  }

  /** Checks a write against its table. */
  public static WriteBuilder of(Destination destination, LogicalWriteInfo info) {
    WritePlan plan = destination.plan(SparkTypes.fields(info.schema()), WritePlan.Purpose.APPEND);
    return plan.upsert()
        ? new Upsert(destination, info, plan)
        : new InsertBuilder(destination, info, plan);
  }

  /** Only an upsert can take the rows of the update output mode. */
  private static final class Upsert extends InsertBuilder
      implements SupportsStreamingUpdateAsAppend {
    Upsert(Destination destination, LogicalWriteInfo info, WritePlan plan) {
      super(destination, info, plan);
    }
  }

  @Override
  public WriteBuilder overwrite(Predicate[] predicates) {
    Filter condition = Predicates.all(predicates);
    return removing((committer, messages) -> committer.removeMatching(condition));
  }

  @Override
  public WriteBuilder overwriteDynamicPartitions() {
    return removing((committer, messages) -> committer.removePartitions());
  }

  private WriteBuilder removing(JobCommit.Removal rows) {
    plan = destination.plan(plan.input(), WritePlan.Purpose.OVERWRITE);
    removal = rows;
    return this;
  }

  @Override
  public Write build() {
    return new TableWrite(destination, plan, info, removal, null);
  }
}
