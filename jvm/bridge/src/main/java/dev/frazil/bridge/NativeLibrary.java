package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * Loads the native library, once per class loader and on first use. This is not done in a static
 * initialiser, so that every caller sees the cause of a failure rather than a {@link
 * NoClassDefFoundError}.
 */
final class NativeLibrary {
  private static final String PATH_PROPERTY = "frazil.library.path";
  private static final String DIRECTORY_PROPERTY = "frazil.library.tmpdir";

  private static volatile boolean loaded;
  private static String failure;

  private NativeLibrary() {}

  static void load() {
    if (!loaded) {
      loadOnce();
    }
  }

  private static synchronized void loadOnce() {
    if (failure != null) {
      throw new FrazilException(failure);
    }
    if (loaded) {
      return;
    }
    try {
      loadCopy();
      String library = new String(Native.start(), UTF_8);
      String jar = jarVersion();
      if (!library.equals(jar)) {
        throw new FrazilException(
            "Frazil's native library has version "
                + library
                + " and its jar "
                + jar
                + ". Unset "
                + PATH_PROPERTY
                + ", and keep one Frazil version on the classpath.");
      }
      loaded = true;
    } catch (FrazilException e) {
      failure = e.getMessage();
      throw e;
    }
  }

  /** The JVM lets only one class loader load a given file, so each loads a copy of its own. */
  private static void loadCopy() {
    List<String> attempts = new ArrayList<>();
    for (String parent :
        Stream.of(DIRECTORY_PROPERTY, "java.io.tmpdir", "user.dir")
            .map(System::getProperty)
            .filter(Objects::nonNull)
            .toList()) {
      try (InputStream library = open()) {
        Path directory = Files.createTempDirectory(Path.of(parent), "frazil");
        Path copy = directory.resolve(System.mapLibraryName("frazil")).toAbsolutePath();
        try {
          Files.copy(library, copy);
          System.load(copy.toString());
          return;
        } finally {
          // Best effort: a loaded library stays mapped, and a leftover file does no harm.
          copy.toFile().delete();
          directory.toFile().delete();
        }
      } catch (IOException | UnsatisfiedLinkError e) {
        attempts.add(parent + ": " + e);
      }
    }
    throw new FrazilException(
        "Cannot load Frazil's native library. Set the system property "
            + DIRECTORY_PROPERTY
            + " to a writable folder that is not mounted noexec. Tried "
            + String.join("; ", attempts));
  }

  private static InputStream open() {
    String path = System.getProperty(PATH_PROPERTY);
    if (path != null) {
      try {
        return Files.newInputStream(Path.of(path));
      } catch (IOException e) {
        throw new FrazilException("Cannot read " + path + ", which " + PATH_PROPERTY + " names", e);
      }
    }
    String os = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    String platform =
        (os.startsWith("mac") ? "macos" : os)
            + "-"
            + System.getProperty("os.arch").replace("amd64", "x86_64");
    InputStream bundled =
        NativeLibrary.class.getResourceAsStream(
            "native/" + platform + "/" + System.mapLibraryName("frazil"));
    if (bundled == null) {
      throw new FrazilException(
          "This Frazil jar has no native library for "
              + platform
              + ". Build one there with `cargo build --release -p frazil-jni`, and set the system property "
              + PATH_PROPERTY
              + " to it.");
    }
    return bundled;
  }

  static String jarVersion() {
    try (InputStream version = NativeLibrary.class.getResourceAsStream("version.txt")) {
      return new String(version.readAllBytes(), UTF_8).strip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
