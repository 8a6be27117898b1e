package dev.frazil.spark.comet;

import dev.frazil.spark.Line;
import dev.frazil.spark.columnar.ForeignVectors;
import dev.frazil.spark.read.TableScan;
import java.util.List;
import org.apache.comet.CometConf;
import org.apache.comet.package$;
import org.apache.comet.rules.CometScanContrib;
import org.apache.comet.serde.OperatorOuterClass.Operator;
import org.apache.spark.sql.comet.CometScanWrapper;
import org.apache.spark.sql.comet.CometSparkToColumnarExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec;
import scala.Option;

/**
 * Has Comet take Frazil's scans as the input of its native operators. Comet loads it as a service.
 */
public final class CometScans implements CometScanContrib {
  /** For Comet. */
  public CometScans() {}

  @Override
  public Option<SparkPlan> tryTransformV2(BatchScanExec scan) {
    // Before 1.2 Comet finds no input in our operator. Its own join would not prune partitions.
    if (!(scan.scan() instanceof TableScan ours && ours.mayMixFiles())
        || !package$.MODULE$.COMET_VERSION().matches("(1\\.([2-9]|\\d\\d)|[2-9])\\..*")
        || scan.runtimeFilters().nonEmpty()
        || !(Boolean) CometConf.COMET_EXEC_ENABLED().get(scan.conf())
        || !ForeignVectors.isLaidOutAlike(scan.schema())) {
      return Option.empty();
    }
    Operator.Builder builder = Operator.newBuilder().setPlanId(scan.id());
    return CometSparkToColumnarExec.convert(scan, builder, Line.toScala(List.of()))
        .map(input -> new CometScanWrapper(input, new CometInputExec(scan)));
  }
}
