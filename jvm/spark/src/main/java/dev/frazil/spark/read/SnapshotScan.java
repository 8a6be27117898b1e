package dev.frazil.spark.read;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.ScanPlan;
import org.apache.spark.sql.connector.read.streaming.MicroBatchStream;
import org.apache.spark.sql.types.StructType;

/** A read whose plan holds the chosen snapshot, but not the option that chose it. */
public final class SnapshotScan extends TableScan {
  public SnapshotScan(ScanPlan plan, StructType schema, String filters) {
    super(plan, schema, filters);
  }

  @Override
  public MicroBatchStream toMicroBatchStream(String checkpointLocation) {
    throw new FrazilException.InvalidArgument(
        "a stream follows a branch; it cannot read %s as of a snapshot, a tag or a time"
            .formatted(plan().table()));
  }
}
