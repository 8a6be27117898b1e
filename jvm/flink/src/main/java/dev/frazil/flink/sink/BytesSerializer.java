package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** Passes the core's bytes through. They carry their own version. */
final class BytesSerializer implements SimpleVersionedSerializer<Bytes> {
  @Override
  public int getVersion() {
    return 1;
  }

  @Override
  public byte[] serialize(Bytes bytes) {
    return bytes.array();
  }

  @Override
  public Bytes deserialize(int version, byte[] serialized) {
    return new Bytes(serialized);
  }
}
