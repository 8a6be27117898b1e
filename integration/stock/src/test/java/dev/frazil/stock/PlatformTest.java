package dev.frazil.stock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Program;
import java.io.File;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The native libraries in the jar, on other platforms. */
class PlatformTest {
  private static final String MAIN = "dev.frazil.stock.WriteRows";

  @TempDir Path folder;

  /** The jar, SLF4J and these tests. */
  private static String classpath() {
    return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
        .filter(entry -> entry.contains("slf4j-api") || entry.endsWith("classes/java/test"))
        .reduce(System.getProperty("flink.jar"), (all, entry) -> all + File.pathSeparator + entry);
  }

  @Test
  void theJarHasItsLicenceAndThoseOfWhatItLinks() throws IOException {
    try (FileSystem jar = FileSystems.newFileSystem(Path.of(System.getProperty("flink.jar")))) {
      assertThat(jar.getPath("META-INF/LICENSE")).content().contains("Apache License");
      assertThat(jar.getPath("META-INF/NOTICE")).content().contains("Frazil");
      assertThat(Files.readString(jar.getPath("META-INF/THIRD-PARTY-LICENSES")))
          .contains("parquet", "Apache Iceberg", "Zstandard");
    }
  }

  @Test
  void aarch64WritesAndReadsUnderEmulation() {
    String qemu = Program.installed("aarch64", "qemu-aarch64");
    Path root = Path.of(qemu).getParent().resolveSibling("root");
    String glibc = "QEMU_LD_PREFIX=" + root;
    Path table = folder.resolve("db/t");
    Release.run(
        glibc,
        qemu,
        root.resolve("usr/lib/jvm/java-17-openjdk-arm64/bin/java"),
        "-Xint",
        "-cp",
        classpath(),
        MAIN,
        table);
    Rows.assertSame(
        Rows.read(Tables.load(table)),
        LongStream.range(0, 1000).mapToObj(id -> Rows.row(id, "row " + (id + 1000))).toList());
    Path command = Release.ROOT.resolve("dist/frazil-linux-aarch64");
    assertThat(
            Release.run(
                    glibc, qemu, command, "--warehouse", folder, "scan", "db.t", "--format", "csv")
                .lines())
        .hasSize(1001)
        .contains("7,row 1007");
  }

  @Test
  void anUnsupportedPlatformIsToldWhatToDo() {
    assertThatThrownBy(
            () ->
                Release.run(
                    Program.inJdk("java"), "-Dos.arch=riscv64", "-cp", classpath(), MAIN, folder))
        .hasMessageContainingAll("no native library for linux-riscv64", "frazil.library.path");
  }
}
