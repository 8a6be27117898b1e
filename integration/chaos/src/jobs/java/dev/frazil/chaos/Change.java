package dev.frazil.chaos;

import java.util.SplittableRandom;

/**
 * One change of an endless stream, which its offset decides. It gives its key the offset as a
 * value, or deletes the key.
 */
record Change(long key, long offset, boolean deletes) {
  /** With no keys, every change inserts a new row. */
  static Change at(long offset, long keys) {
    if (keys == 0) {
      return new Change(offset, offset, false);
    }
    return new Change(new SplittableRandom(offset).nextLong(keys), offset, offset % 8 == 7);
  }

  /** Where truncates are sent, whether one goes right before it. */
  boolean followsTruncate() {
    return offset % 1000 == 500;
  }

  /** With {@code isPartial}, some changes have no text, and so keep that of their key. */
  String text(boolean isPartial) {
    return isPartial && offset % 3 == 0 ? null : text();
  }

  String text() {
    return "change " + Long.toHexString(offset * 0x9e3779b97f4a7c15L);
  }
}
