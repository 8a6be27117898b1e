package dev.frazil.spark;

import java.util.Optional;
import org.apache.spark.util.Utils;

/** Finds classes of the official connector, whose jar may be absent. */
final class OfficialClasses {
  private OfficialClasses() {}

  /** The class with this name under {@code org.apache.iceberg.spark}. */
  static Optional<Class<?>> find(String name) {
    try {
      return Optional.of(
          Class.forName(
              "org.apache.iceberg.spark." + name, false, Utils.getContextOrSparkClassLoader()));
    } catch (ClassNotFoundException | LinkageError e) {
      return Optional.empty();
    }
  }
}
