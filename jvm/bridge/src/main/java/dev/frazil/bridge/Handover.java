package dev.frazil.bridge;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * The work that {@code frazil run} gives an engine: one read, whose rows go into one write.
 *
 * @param columns those of the read and of the write
 */
public record Handover(
    TableRef source,
    Map<String, String> sourceOptions,
    List<Field> columns,
    TableRef sink,
    Map<String, String> sinkOptions,
    List<String> keys,
    boolean overwrites,
    int parallelism) {

  /** Reads the arguments of an engine's program: the command's file, and the parallelism. */
  public static Handover of(String[] arguments) throws IOException {
    if (arguments.length != 2) {
      throw new FrazilException.InvalidArgument("This program is started by `frazil run`");
    }
    Json json = Json.decode(Files.readAllBytes(Path.of(arguments[0])));
    String version = json.get("version").string();
    if (!version.equals(NativeLibrary.jarVersion())) {
      throw new FrazilException.InvalidArgument(
          "The command has version %s, and the jar %s"
              .formatted(version, NativeLibrary.jarVersion()));
    }
    return new Handover(
        table(json.get("source")),
        json.get("source-options").strings(),
        json.get("columns").list(Field::fromJson),
        table(json.get("sink")),
        json.get("sink-options").strings(),
        json.get("keys").list(Json::string),
        json.get("overwrites").bool(),
        Integer.parseInt(arguments[1]));
  }

  private static TableRef table(Json json) {
    Json namespace = json.get("namespace");
    return new TableRef(
        json.get("properties").strings(),
        namespace.isNull() ? null : namespace.list(Json::string),
        json.get("name").string());
  }

  /** It leaves the options out. */
  @Override
  public String toString() {
    return "Frazil " + source + " to " + sink;
  }
}
