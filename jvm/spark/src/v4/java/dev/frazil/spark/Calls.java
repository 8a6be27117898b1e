package dev.frazil.spark;

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;

/** Spark 4 parses and runs {@code CALL} by itself, so the extensions leave it as it is. */
final class Calls {
  private Calls() {}

  static String rewrite(String statement) {
    return statement;
  }

  static LogicalPlan adopt(LogicalPlan plan) {
    return plan;
  }
}
