package dev.frazil.bench;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Locale;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A dataset on disk in one engine's binary row format: a file of {@link Block blocks} for each
 * part, and the checksum of the rows that a table must end up with. The checksum is written last,
 * so it marks the cache as complete.
 */
public final class RowCache implements Serializable {
  private static final long serialVersionUID = 1L;

  /** Part of the folder's name. Raise it with any change to the rows, the blocks or the hash. */
  private static final int VERSION = 1;

  /** Encodes rows in an engine's format. */
  public interface Encoder {
    /** The row's bytes, a multiple of eight, which need stay valid only until the next call. */
    ByteBuffer encode(Change change);
  }

  private final String folder;
  private final Dataset dataset;
  private final long size;

  /** Names the cache of about {@code size} rows, which need not exist yet. */
  public RowCache(Path home, Engine engine, Dataset dataset, long size) {
    String name = engine + "-" + dataset + "-" + size + "-v" + VERSION;
    this.folder = home.resolve("rows").resolve(name.toLowerCase(Locale.ROOT)).toString();
    this.dataset = dataset;
    this.size = size;
  }

  public Dataset dataset() {
    return dataset;
  }

  public boolean exists() {
    return Files.exists(Path.of(folder, "checksum"));
  }

  /** The size that names the cache. */
  public long size() {
    return size;
  }

  /** The exact number of rows, or changes, in all parts. */
  public long rows() {
    long multiple =
        dataset.key().isPresent() ? Dataset.PARTS * OrderChanges.PER_KEY : Dataset.PARTS;
    return size - size % multiple;
  }

  /** What a table holds after all the rows have been written to it. */
  public Checksum expected() throws IOException {
    return Checksum.parse(Files.readString(Path.of(folder, "checksum")));
  }

  /** The number of blocks in the longest part. */
  public int blocks() throws IOException {
    long longest = 0;
    for (int part = 0; part < Dataset.PARTS; part++) {
      longest = Math.max(longest, Files.size(file(part)));
    }
    return Math.toIntExact(longest / Block.BYTES);
  }

  /** Generates the rows, with one encoder for each part. */
  public void generate(Supplier<Encoder> encoders) throws IOException {
    Files.createDirectories(Path.of(folder));
    IntFunction<Stream<Change>> parts = dataset.parts(size);
    Checksum expected =
        IntStream.range(0, Dataset.PARTS)
            .parallel()
            .mapToObj(part -> write(part, parts.apply(part).iterator(), encoders.get()))
            .reduce(Checksum.EMPTY, Checksum::plus);
    Path unfinished = Files.writeString(Path.of(folder, "checksum.tmp"), expected.format());
    Files.move(unfinished, Path.of(folder, "checksum"));
  }

  /** Reads every part, so that the operating system has it in memory. */
  void preload() throws IOException {
    int blocks = blocks();
    try (Block block = new Block(this)) {
      for (int part = 0; part < Dataset.PARTS; part++) {
        for (int index = 0; index < blocks; index++) {
          block.load(part, index);
        }
      }
    }
  }

  Path file(int part) {
    return Path.of(folder, "part-" + part);
  }

  private Checksum write(int part, Iterator<Change> changes, Encoder encoder) {
    Checksum.Builder survivors = new Checksum.Builder();
    try (FileOutputStream file = new FileOutputStream(file(part).toFile())) {
      Block.Writer blocks = new Block.Writer(file);
      while (changes.hasNext()) {
        Change change = changes.next();
        blocks.add(encoder.encode(change));
        if (change.survives()) {
          survivors.addRow(change.values());
        }
      }
      blocks.endBlock();
      // Otherwise the disk would still be busy with this file during the first run.
      file.getFD().sync();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return survivors.build();
  }
}
