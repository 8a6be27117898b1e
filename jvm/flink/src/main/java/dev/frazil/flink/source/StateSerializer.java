package dev.frazil.flink.source;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** Stores a piece of the source's state, in format version 1. */
record StateSerializer<T>(Encoder<T> encoder, Decoder<T> decoder)
    implements SimpleVersionedSerializer<T> {
  interface Encoder<T> {
    void write(T value, DataOutputStream out) throws IOException;
  }

  interface Decoder<T> {
    T read(DataInputStream in) throws IOException;
  }

  @Override
  public int getVersion() {
    return 1;
  }

  @Override
  public byte[] serialize(T value) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    encoder.write(value, new DataOutputStream(bytes));
    return bytes.toByteArray();
  }

  @Override
  public T deserialize(int version, byte[] bytes) throws IOException {
    if (version != getVersion()) {
      throw new IOException(
          "Cannot read source state of version "
              + version
              + ": a newer Frazil or another connector wrote it");
    }
    return decoder.read(new DataInputStream(new ByteArrayInputStream(bytes)));
  }
}
