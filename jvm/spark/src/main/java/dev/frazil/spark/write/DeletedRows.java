package dev.frazil.spark.write;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Deletions;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.unsafe.types.UTF8String;

/** The rows that a task deletes, each given as its {@code _file} and {@code _pos}. */
final class DeletedRows implements AutoCloseable {
  private final Deletions deletions = new Deletions();
  private final Map<UTF8String, Integer> numbers = new HashMap<>();
  private UTF8String lastFile;
  private int lastNumber;

  void add(InternalRow id) {
    UTF8String file = id.getUTF8String(0);
    if (!file.equals(lastFile)) {
      lastFile = file.copy();
      lastNumber = numbers.computeIfAbsent(lastFile, path -> deletions.addFile(path.toString()));
    }
    deletions.add(lastNumber, id.getLong(1));
  }

  Bytes finish() {
    return deletions.finish();
  }

  @Override
  public void close() {
    deletions.close();
  }
}
