package dev.frazil.bench;

import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;

/**
 * A window on a {@link RowCache}: one reused array that holds about a thousand rows at a time, so
 * that the input adds nothing to the memory that is measured.
 *
 * <p>A block is a run of rows, each after its length as an eight-byte number, which keeps rows
 * aligned as the engines expect. A length of zero ends it, and padding gives all blocks one size.
 */
public final class Block implements Closeable {
  static final int BYTES = 256 << 10;

  private final RowCache cache;
  private final FileChannel[] files = new FileChannel[Dataset.PARTS];
  private final byte[] bytes = new byte[BYTES];
  private final ByteBuffer buffer = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  private int offset;
  private int length;

  public Block(RowCache cache) {
    this.cache = cache;
  }

  /** The array that rows point into. It is the same for every block. */
  public byte[] bytes() {
    return bytes;
  }

  /** Moves to just before the first row of a block. One past the end of its part has no rows. */
  public void load(int part, int index) throws IOException {
    if (files[part] == null) {
      files[part] = FileChannel.open(cache.file(part));
    }
    offset = 0;
    length = 0;
    buffer.clear().putLong(0, 0);
    int read = 0;
    while (read >= 0 && buffer.hasRemaining()) {
      read = files[part].read(buffer, (long) index * BYTES + buffer.position());
    }
  }

  /** Moves to the next row, if the block has one. */
  public boolean next() {
    int header = offset + length;
    length = (int) buffer.getLong(header);
    offset = length == 0 ? header : header + Long.BYTES;
    return length != 0;
  }

  public int offset() {
    return offset;
  }

  public int length() {
    return length;
  }

  @Override
  public void close() throws IOException {
    for (FileChannel file : files) {
      if (file != null) {
        file.close();
      }
    }
  }

  /** Packs rows into blocks. */
  static final class Writer {
    private final OutputStream file;
    private final byte[] bytes = new byte[BYTES];
    private final ByteBuffer buffer = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);

    Writer(OutputStream file) {
      this.file = file;
    }

    void add(ByteBuffer row) throws IOException {
      if (buffer.remaining() < row.remaining() + 2 * Long.BYTES) {
        endBlock();
      }
      buffer.putLong(row.remaining()).put(row);
    }

    void endBlock() throws IOException {
      buffer.putLong(0).clear();
      file.write(bytes);
    }
  }
}
