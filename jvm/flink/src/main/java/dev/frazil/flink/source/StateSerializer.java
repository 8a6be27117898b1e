package dev.frazil.flink.source;

import dev.frazil.bridge.Bytes;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * Stores a part of the source's state. Version 1 has each split's bytes whole. Version 2 has their
 * pieces, and a piece that several splits share only once.
 */
record StateSerializer<T>(Encoder<T> encoder, Decoder<T> decoder)
    implements SimpleVersionedSerializer<T> {
  interface Encoder<T> {
    void write(T value, Output out) throws IOException;
  }

  interface Decoder<T> {
    T read(Input in) throws IOException;
  }

  static final class Output extends DataOutputStream {
    private final IdentityHashMap<Bytes, Integer> numbers = new IdentityHashMap<>();

    private Output(ByteArrayOutputStream bytes) {
      super(bytes);
    }

    /** Writes the number of each piece, followed by its length and its bytes if it is new. */
    void writePieces(List<Bytes> pieces) throws IOException {
      writeInt(pieces.size());
      for (Bytes piece : pieces) {
        boolean isNew = numbers.putIfAbsent(piece, numbers.size()) == null;
        writeInt(numbers.get(piece));
        if (isNew) {
          writeInt(piece.array().length);
          write(piece.array());
        }
      }
    }
  }

  static final class Input extends DataInputStream {
    private final int version;
    private final List<Bytes> known = new ArrayList<>();

    private Input(int version, byte[] bytes) {
      super(new ByteArrayInputStream(bytes));
      this.version = version;
    }

    List<Bytes> readPieces() throws IOException {
      if (version == 1) {
        return List.of(new Bytes(readNBytes(readInt())));
      }
      List<Bytes> pieces = new ArrayList<>();
      for (int left = readInt(); left > 0; left--) {
        int number = readInt();
        if (number == known.size()) {
          known.add(new Bytes(readNBytes(readInt())));
        }
        pieces.add(known.get(number));
      }
      return pieces;
    }
  }

  @Override
  public int getVersion() {
    return 2;
  }

  @Override
  public byte[] serialize(T value) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    encoder.write(value, new Output(bytes));
    return bytes.toByteArray();
  }

  @Override
  public T deserialize(int version, byte[] bytes) throws IOException {
    if (version < 1 || version > getVersion()) {
      throw new IOException(
          "Cannot read source state of version "
              + version
              + ": a newer Frazil or another connector wrote it");
    }
    return decoder.read(new Input(version, bytes));
  }
}
