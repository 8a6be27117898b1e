package dev.frazil.stock;

import dev.frazil.servers.Program;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.stream.Stream;

/** What a user has: the README, the files in dist/, and an engine. */
final class Release {
  static final Path ROOT = Path.of(System.getProperty("frazil.test.root"));

  private Release() {}

  /** The README's example in a language, with its data in a folder. */
  static String example(String language, Path folder) throws IOException {
    String readme = Files.readString(ROOT.resolve("README.md"));
    int start = readme.indexOf('\n', readme.indexOf("```" + language)) + 1;
    return readme
        .substring(start, readme.indexOf("```", start))
        .replaceAll("/(data|tmp)/", Matcher.quoteReplacement(folder + "/"));
  }

  /** Copies an engine's jar into a folder, and the official one if it is wanted. */
  static List<Path> jars(String engine, boolean withOfficial, Path folder) throws IOException {
    List<Path> copies = copy(engine + ".jar", folder);
    if (withOfficial) {
      copies.addAll(copy(engine + ".official", folder));
    }
    return copies;
  }

  /** Copies the jars that a system property lists into a folder. */
  static List<Path> copy(String property, Path folder) throws IOException {
    List<Path> copies = new ArrayList<>();
    for (String jar : System.getProperty(property).split(File.pathSeparator, -1)) {
      copies.add(Files.copy(Path.of(jar), folder.resolve(Path.of(jar).getFileName())));
    }
    return copies;
  }

  static Path home(String engine) {
    return Path.of(Program.installed(engine, "../home")).normalize();
  }

  /** Starts a program. Words such as {@code A=b} before it are environment variables. */
  static Program start(Object... words) {
    return new Program(
        Stream.concat(
                Stream.of("env", "JAVA_HOME=" + System.getProperty("java.home")),
                Stream.of(words).map(Object::toString))
            .toList());
  }

  /** Runs a program to a good end, and returns what it printed. */
  static String run(Object... words) {
    Program program = start(words);
    program.finish();
    return program.output();
  }
}
