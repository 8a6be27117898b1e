package dev.frazil.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;

/**
 * The work that {@code frazil run} gives an engine: one read, whose rows go into one write.
 *
 * @param columns the columns that are read and written
 */
public record Handover(
    TableHandle source,
    Map<String, String> sourceOptions,
    List<Field> columns,
    TableHandle sink,
    Map<String, String> sinkOptions,
    List<String> keys,
    boolean overwrites,
    int parallelism) {

  /**
   * Reads the one line that the command writes to standard input. The argument is the parallelism.
   */
  public static Handover of(String[] arguments) throws IOException {
    String line =
        arguments.length == 1
            ? new BufferedReader(new InputStreamReader(System.in, UTF_8)).readLine()
            : null;
    if (line == null) {
      throw new FrazilException.InvalidArgument(
          "This program is started by the `frazil run` of version " + NativeLibrary.jarVersion());
    }
    Json json = Json.decode(line.getBytes(UTF_8));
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
        Integer.parseInt(arguments[0]));
  }

  /** Runs {@code stop} once the command has been stopped or killed, which closes standard input. */
  public static void whenAbandoned(Runnable stop) {
    Runnable watch =
        () -> {
          try {
            System.in.transferTo(OutputStream.nullOutputStream());
          } catch (IOException e) {
            // A broken pipe also means that the command is gone.
          }
          stop.run();
        };
    Thread watcher = new Thread(watch, "frazil-command-watcher");
    watcher.setDaemon(true);
    watcher.start();
  }

  private static TableHandle table(Json json) {
    Json namespace = json.get("namespace");
    return new TableHandle(
        json.get("properties").strings(),
        namespace.isNull() ? null : namespace.list(Json::string),
        json.get("name").string());
  }

  /** Leaves the options out, since they may hold secrets. */
  @Override
  public String toString() {
    return "Frazil " + source + " to " + sink;
  }
}
