package dev.frazil.flink.source;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.ScanPlan;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.flink.api.connector.source.SourceSplit;

/** A split, and where in it reading resumes. */
public record TableSplit(long id, ScanPlan.Split work, int file, long row) implements SourceSplit {
  static final StateSerializer<TableSplit> SERIALIZER =
      new StateSerializer<>(TableSplit::write, TableSplit::read);

  @Override
  public String splitId() {
    return Long.toString(id);
  }

  void write(DataOutputStream out) throws IOException {
    out.writeLong(id);
    out.writeInt(work.bytes().array().length);
    out.write(work.bytes().array());
    out.writeLong(work.rows());
    out.writeLong(work.size());
    out.writeInt(work.bucket());
    out.writeLong(work.watermark());
    out.writeInt(file);
    out.writeLong(row);
  }

  static TableSplit read(DataInputStream in) throws IOException {
    long id = in.readLong();
    Bytes bytes = new Bytes(in.readNBytes(in.readInt()));
    ScanPlan.Split work =
        new ScanPlan.Split(bytes, in.readLong(), in.readLong(), in.readInt(), in.readLong());
    return new TableSplit(id, work, in.readInt(), in.readLong());
  }
}
