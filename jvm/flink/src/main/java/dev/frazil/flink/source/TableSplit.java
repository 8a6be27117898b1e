package dev.frazil.flink.source;

import dev.frazil.bridge.ScanPlan;
import java.io.IOException;
import java.util.List;
import org.apache.flink.api.connector.source.SourceSplit;

/** A split, and where in it reading resumes. */
public record TableSplit(long id, ScanPlan.Split work, int file, long row) implements SourceSplit {
  static final StateSerializer<TableSplit> SERIALIZER =
      new StateSerializer<>(TableSplit::write, TableSplit::read);

  @Override
  public String splitId() {
    return Long.toString(id);
  }

  void write(StateSerializer.Output out) throws IOException {
    out.writeLong(id);
    out.writePieces(work.pieces());
    out.writeLong(work.rows());
    out.writeLong(work.size());
    out.writeInt(work.bucket());
    out.writeLong(work.watermark());
    out.writeInt(file);
    out.writeLong(row);
  }

  static TableSplit read(StateSerializer.Input in) throws IOException {
    long id = in.readLong();

    ScanPlan.Split work =
        new ScanPlan.Split(
            in.readPieces(), in.readLong(), in.readLong(), in.readInt(), in.readLong(), List.of());
    return new TableSplit(id, work, in.readInt(), in.readLong());
  }
}
