package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;

/** Makes a table that starts with another's files, and keeps its new ones to itself. */
final class Forks {
  private Forks() {}

  static Path fork(Path table, Path target) throws IOException {
    Path metadata = table.resolve("metadata");
    String version = Files.readString(metadata.resolve("version-hint.text")).strip();
    String json = Files.readString(metadata.resolve("v" + version + ".metadata.json"));
    String location = Matcher.quoteReplacement("\"location\":\"" + target + "\"");
    Path folder = Files.createDirectories(target.resolve("metadata"));
    Files.writeString(
        folder.resolve("v1.metadata.json"),
        json.replaceFirst("\"location\" ?: ?\"[^\"]*\"", location));
    Files.writeString(folder.resolve("version-hint.text"), "1");
    return target;
  }
}
