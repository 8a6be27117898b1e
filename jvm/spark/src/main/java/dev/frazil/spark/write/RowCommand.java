package dev.frazil.spark.write;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.RowMode;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.Line;
import dev.frazil.spark.read.FileScan;
import dev.frazil.spark.read.TableScan;
import dev.frazil.spark.read.TableScanBuilder;
import dev.frazil.spark.row.SparkTypes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.connector.write.DeltaWrite;
import org.apache.spark.sql.connector.write.DeltaWriteBuilder;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.RowLevelOperation;
import org.apache.spark.sql.connector.write.SupportsDelta;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** A {@code DELETE}, {@code UPDATE} or {@code MERGE} that copies the files that it changes. */
public class RowCommand implements RowLevelOperation {
  /** The table of a command. */
  public interface Subject {
    TableDefinition definition();

    ScanBuilder scan(Map<String, String> options, Reading reading, TableScanBuilder.Maker maker);

    Destination destination(Map<String, String> options);
  }

  private final Subject table;
  private final Command command;
  private final boolean hasLineage;

  /** Null if Spark found that no row can match. */
  TableScan scan;

  /** The branch that the scan's options name, or null. Spark may not give those to the write. */
  private String branch;

  private RowCommand(Subject table, Command command, RowMode mode) {
    this.table = table;
    this.command = command;
    this.hasLineage = mode.hasLineage();
  }

  /** The command in the mode that the table asks for. */
  public static RowLevelOperation of(Subject table, Command command) {
    RowMode mode = RowMode.of(table.definition(), purpose(command), Line.COPIES_METADATA);
    return mode.copies()
        ? new RowCommand(table, command, mode)
        : new MergeOnRead(table, command, mode);
  }

  private static WritePlan.Purpose purpose(Command command) {
    return WritePlan.Purpose.valueOf(command.name());
  }

  /** Deletes the files that a condition selects, without reading them. */
  public static void deleteFiles(Subject table, Filter condition, Map<String, String> options) {
    Destination destination = table.destination(options);
    WritePlan plan = destination.plan(table.definition().columns(), WritePlan.Purpose.DELETE);
    new JobCommit(
            plan,
            null,
            "",
            (committer, messages) -> committer.removeMatching(condition),
            destination.listener())
        .commit(new WriterCommitMessage[0]);
  }

  @Override
  public Command command() {
    return command;
  }

  @Override
  public String description() {
    return "Frazil " + command;
  }

  @Override
  public NamedReference[] requiredMetadataAttributes() {
    Stream<String> lineage = Lineage.COLUMNS.stream().filter(column -> hasLineage).map(Field::name);
    return Stream.concat(Stream.of("_file"), lineage)
        .map(Expressions::column)
        .toArray(NamedReference[]::new);
  }

  @Override
  public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
    return scan(
        options,
        Reading.WHOLE_FILES,
        (plan, schema, filters) -> {
          scan = new FileScan(plan, schema, filters);
          return scan;
        });
  }

  ScanBuilder scan(
      CaseInsensitiveStringMap options, Reading reading, TableScanBuilder.Maker maker) {
    branch = options.get("branch");
    return table.scan(options.asCaseSensitiveMap(), reading, maker);
  }

  JobCommit.Removal removal() {
    return (committer, messages) -> committer.removeFiles(scan.plan(), scan.planned().splits());
  }

  @Override
  public DeltaWriteBuilder newWriteBuilder(LogicalWriteInfo info) {
    List<Field> input =
        new ArrayList<>(
            info.schema().isEmpty()
                ? table.definition().columns()
                : SparkTypes.fields(info.schema()));
    StructType lineage = hasLineage ? info.metadataSchema().orElseThrow() : null;
    input.addAll(lineage == null ? List.of() : Lineage.COLUMNS);
    Map<String, String> options = new HashMap<>(info.options().asCaseSensitiveMap());
    if (branch != null && !info.options().containsKey("branch")) {
      options.put("branch", branch);
    }
    Destination destination = table.destination(options);
    WritePlan plan = destination.plan(input, purpose(command));
    // The scan may have rows with a column that Spark does not know, and would not copy.
    if (!destination.table().load().columns().equals(table.definition().columns())) {
      throw new FrazilException.CommitFailed(
          "The columns of "
              + destination.table()
              + " have changed since the statement was analysed; run it again");
    }
    return new Built(
        new TableWrite(
            destination, plan, info, scan == null ? JobCommit.Removal.NONE : removal(), lineage));
  }

  private record Built(DeltaWrite build) implements DeltaWriteBuilder {}

  /** One that leaves the files, and marks rows of them as deleted. */
  private static final class MergeOnRead extends RowCommand implements SupportsDelta {
    MergeOnRead(Subject table, Command command, RowMode mode) {
      super(table, command, mode);
    }

    @Override
    public NamedReference[] rowId() {
      return new NamedReference[] {Expressions.column("_file"), Expressions.column("_pos")};
    }

    @Override
    public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
      return scan(
          options,
          Reading.ROWS,
          (plan, schema, filters) -> {
            scan = new TableScan(plan, schema, filters);
            return scan;
          });
    }

    @Override
    JobCommit.Removal removal() {
      return (committer, messages) ->
          committer.removeRows(
              scan.plan(),
              messages.stream()
                  .map(TaskWriter.Message::deletions)
                  .filter(Objects::nonNull)
                  .toList());
    }
  }
}
