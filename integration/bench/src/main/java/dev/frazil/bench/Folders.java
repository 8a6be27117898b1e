package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.stream.Stream;

/** The folders that the benchmark and the demo write to. */
public final class Folders {
  private Folders() {}

  /** The build folder, which holds the launchers, row caches, tables and results. */
  public static Path home() {
    return Path.of(System.getProperty("frazil.bench.home"));
  }

  /** Deletes a folder and all in it, if it exists. Links are not followed. */
  public static void delete(Path folder) throws IOException {
    if (Files.exists(folder)) {
      try (Stream<Path> paths = Files.walk(folder)) {
        for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
          Files.delete(path);
        }
      }
    }
  }
}
