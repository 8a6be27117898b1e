package dev.frazil.oracle;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;
import org.apache.iceberg.Table;

/**
 * Fixtures of what users stored with earlier builds: tables, savepoints, checkpoint folders and job
 * files. Every later build must open them.
 *
 * <p>A fixture is the archive {@code src/test/resources/stored/<build>/<engine>/<name>.zip} of a
 * module. <b>Fixtures are never regenerated or edited.</b> If a test of one fails, the change under
 * test would strand a user's job, so the product is what has to be fixed. For the same reason, the
 * jobs and the rows of an existing fixture stay as they are in the tests.
 *
 * <p>A release adds a folder of its own. To make it, run the tests named {@code Stored*} with the
 * release's name in the environment variable {@code FRAZIL_STORE_AS}, on the oldest line of each
 * major version of Flink and of Spark. Only missing archives are written.
 *
 * <p>Tables and state hold absolute paths, so a fixture is made and opened in a folder under {@code
 * /tmp} whose name is the same on every machine. A file lock keeps other processes out meanwhile.
 */
public final class Stored {
  private static final Path ARCHIVES = Path.of("src/test/resources/stored");
  private static final Path LOCKS = Path.of("/tmp/frazil-stored.lock");

  /** Work in a fixture's folder. No job that it starts may outlive it. */
  public interface Work {
    void run(Path folder) throws Exception;
  }

  private Stored() {}

  /**
   * Checks a fixture of each build that has it, and fails if none has.
   *
   * @param engine what the fixture is made with, such as {@code flink-2}
   * @param make fills an empty folder, if the running build is to add its fixture
   * @param check gets a fresh copy of what a build has stored
   */
  public static void check(String engine, String name, Work make, Work check) throws Exception {
    String release = System.getenv("FRAZIL_STORE_AS");
    if (release != null && !Files.exists(archive(release, engine, name))) {
      inFolder(
          release,
          engine,
          name,
          folder -> {
            make.run(folder);
            pack(folder, archive(release, engine, name));
          });
    }
    List<String> builds;
    try (Stream<Path> folders = Files.list(ARCHIVES)) {
      builds =
          folders
              .map(folder -> folder.getFileName().toString())
              .filter(build -> Files.exists(archive(build, engine, name)))
              .sorted()
              .toList();
    }
    if (builds.isEmpty()) {
      throw new AssertionError("No build has the fixture " + engine + "/" + name);
    }
    for (String build : builds) {
      inFolder(
          build,
          engine,
          name,
          folder -> {
            unpack(archive(build, engine, name), folder);
            check.run(folder);
          });
    }
  }

  /** Expires every snapshot that a writer made, so that only properties prove its commits. */
  public static void expireSnapshots(Table table) {
    table.refresh();
    table.newAppend().commit();
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
  }

  private static Path archive(String build, String engine, String name) {
    return ARCHIVES.resolve(build).resolve(engine).resolve(name + ".zip");
  }

  private static void inFolder(String build, String engine, String name, Work work)
      throws Exception {
    Path folder = Path.of(String.join("-", "/tmp/frazil-stored", build, engine, name));
    try (FileChannel locks = openLocks()) {
      // Each folder has one byte of the file. Closing the channel releases the lock.
      locks.lock(Integer.toUnsignedLong(folder.toString().hashCode()), 1, false);
      delete(folder);
      Files.createDirectory(folder);
      try {
        work.run(folder);
      } catch (Exception | AssertionError e) {
        throw new AssertionError(archive(build, engine, name) + ": " + e.getMessage(), e);
      } finally {
        delete(folder);
      }
    }
  }

  /** The file stays, and so is writable for the next user of the machine. */
  private static FileChannel openLocks() throws IOException {
    try {
      Files.setPosixFilePermissions(
          Files.createFile(LOCKS), PosixFilePermissions.fromString("rw-rw-rw-"));
    } catch (FileAlreadyExistsException expected) {
      // An earlier run has made it.
    }
    return FileChannel.open(LOCKS, StandardOpenOption.WRITE, LinkOption.NOFOLLOW_LINKS);
  }

  private static void pack(Path folder, Path archive) throws IOException {
    Files.createDirectories(archive.getParent());
    try (Stream<Path> paths = Files.walk(folder);
        ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(archive))) {
      for (Path file : paths.filter(Files::isRegularFile).sorted().toList()) {
        zip.putNextEntry(new ZipEntry(folder.relativize(file).toString()));
        Files.copy(file, zip);
      }
    }
  }

  private static void unpack(Path archive, Path folder) throws IOException {
    try (ZipInputStream zip = new ZipInputStream(Files.newInputStream(archive))) {
      for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
        Path file = folder.resolve(entry.getName());
        Files.createDirectories(file.getParent());
        Files.copy(zip, file);
      }
    }
  }

  private static void delete(Path folder) throws IOException {
    if (Files.exists(folder)) {
      try (Stream<Path> paths = Files.walk(folder)) {
        for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
          Files.delete(path);
        }
      }
    }
  }
}
