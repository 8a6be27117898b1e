package dev.frazil.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * One run of the {@code frazil} command, which the system property {@code frazil.test.command}
 * names.
 */
public final class Command implements AutoCloseable {
  /** What it printed, and its exit code. */
  public record Result(int code, String out, String err) {
    /** Its lines of output, if it succeeded. */
    public List<String> lines() {
      if (code != 0) {
        throw new AssertionError("frazil exited with " + code + ": " + err);
      }
      return out.lines().toList();
    }
  }

  private final Path folder = Program.folder();
  private final Process process;

  /** Starts it. */
  public Command(
      Map<String, String> environment, Map<String, String> catalog, String... arguments) {
    List<String> command = new ArrayList<>(List.of(System.getProperty("frazil.test.command")));
    catalog.forEach((key, value) -> command.addAll(List.of("-c", key + "=" + value)));
    command.addAll(List.of(arguments));
    ProcessBuilder builder =
        new ProcessBuilder(command)
            .redirectOutput(folder.resolve("out").toFile())
            .redirectError(folder.resolve("err").toFile());
    builder.environment().putAll(environment);
    try {
      process = builder.start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Runs it to its end, with no catalog. */
  public static Result run(String... arguments) {
    return run(Map.of(), arguments);
  }

  public static Result run(Map<String, String> catalog, String... arguments) {
    try (Command command = new Command(Map.of(), catalog, arguments)) {
      return command.finish();
    }
  }

  /** What it has printed so far. */
  public String out() {
    return read("out");
  }

  public String err() {
    return read("err");
  }

  public boolean isAlive() {
    return process.isAlive();
  }

  /** The processes that it has started, and theirs. */
  public List<ProcessHandle> descendants() {
    return process.descendants().toList();
  }

  /** Its standard input. */
  public OutputStream in() {
    return process.getOutputStream();
  }

  /** Ends it as {@code kill -9} does, and waits. */
  public Result kill() {
    close();
    return finish();
  }

  /** Holds it still while {@code action} runs. */
  public void pauseFor(Runnable action) {
    signal("STOP");
    action.run();
    signal("CONT");
  }

  private void signal(String name) {
    try {
      new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start().onExit().join();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Sends SIGTERM, and waits. */
  public Result stop() {
    process.toHandle().destroy();
    return finish();
  }

  public Result finish() {
    try {
      return new Result(process.waitFor(), out(), read("err"));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new AssertionError("Interrupted while waiting for frazil: " + read("err"), e);
    }
  }

  private String read(String name) {
    try {
      return new String(Files.readAllBytes(folder.resolve(name)), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    process.destroyForcibly();
  }
}
