package dev.frazil.flink.procedure;

import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import java.time.Instant;
import java.util.function.Function;
import org.apache.flink.table.annotation.ArgumentHint;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.ProcedureHint;
import org.apache.flink.table.procedure.ProcedureContext;
import org.apache.flink.types.Row;

/** The {@link Signatures} of the procedures that move a branch. */
public final class BranchSignatures {
  private static final String MOVED =
      "ROW<previous_snapshot_id BIGINT, current_snapshot_id BIGINT>";

  private BranchSignatures() {}

  /** {@code rollback_to_snapshot}. */
  public static final class RollbackToSnapshot extends TableProcedure {
    RollbackToSnapshot(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(output = @DataTypeHint(MOVED))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "snapshot_id") Long snapshotId) {
      return run(context, table, snapshotId);
    }
  }

  /** {@code rollback_to_timestamp}. */
  public static final class RollbackToTimestamp extends TableProcedure {
    RollbackToTimestamp(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(output = @DataTypeHint(MOVED))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "timestamp", type = @DataTypeHint("TIMESTAMP_LTZ(3)"))
            Instant timestamp) {
      return run(context, table, timestamp);
    }
  }

  /** {@code set_current_snapshot}. */
  public static final class SetCurrentSnapshot extends TableProcedure {
    SetCurrentSnapshot(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(output = @DataTypeHint(MOVED))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "snapshot_id", isOptional = true) Long snapshotId,
        @ArgumentHint(name = "ref", isOptional = true) String ref) {
      return run(context, table, snapshotId, ref);
    }
  }

  /** {@code fast_forward}. */
  public static final class FastForward extends TableProcedure {
    FastForward(Procedure procedure, Function<String, TableHandle> tables) {
      super(procedure, tables);
    }

    @ProcedureHint(
        output =
            @DataTypeHint("ROW<branch_updated STRING, previous_ref BIGINT, updated_ref BIGINT>"))
    public Row[] call(
        ProcedureContext context,
        @ArgumentHint(name = "table") String table,
        @ArgumentHint(name = "branch") String branch,
        @ArgumentHint(name = "to") String to) {
      return run(context, table, branch, to);
    }
  }
}
