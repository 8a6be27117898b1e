package dev.frazil.spark.read;

import dev.frazil.bridge.ScanPlan;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.types.StructType;

/** Reads the files that a command will replace. Spark first finds those that hold a match. */
public final class FileScan extends TableScan {
  private boolean isSettled;

  public FileScan(ScanPlan plan, StructType schema, String filters) {
    super(plan, schema, filters);
  }

  @Override
  public NamedReference[] filterAttributes() {
    return new NamedReference[] {Expressions.column("_file")};
  }

  /** An update may read twice, and both reads must get the files that the commit removes. */
  @Override
  public synchronized void filter(Predicate[] predicates) {
    if (!isSettled) {
      super.filter(predicates);
    }
    isSettled = true;
  }
}
