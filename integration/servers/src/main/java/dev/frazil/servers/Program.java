package dev.frazil.servers;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** A process that is killed when this JVM ends. A failure shows what it printed. */
public final class Program {
  public static final String HOST = "127.0.0.1";
  private static final Duration PATIENCE = Duration.ofMinutes(2);
  private static final Set<Integer> TAKEN = ConcurrentHashMap.newKeySet();

  private final Process process;
  private final Path log;

  public Program(List<String> command) {
    log = folder().resolve("log");
    try {
      ProcessBuilder builder = new ProcessBuilder(command).directory(log.getParent().toFile());
      process = builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    Runtime.getRuntime().addShutdownHook(new Thread(this::kill));
  }

  /** What it has printed so far. */
  public String output() {
    try {
      return new String(Files.readAllBytes(log), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public Path log() {
    return log;
  }

  public boolean isAlive() {
    return process.isAlive();
  }

  /** Its own process, then those that it started. */
  public Stream<ProcessHandle> processes() {
    return Stream.concat(Stream.of(process.toHandle()), process.descendants());
  }

  /** Ends it as {@code kill -9} does. */
  public void kill() {
    process.descendants().forEach(ProcessHandle::destroyForcibly);
    process.destroyForcibly().onExit().join();
  }

  static String location(String key) {
    try (InputStream stream = Program.class.getResourceAsStream("locations.properties")) {
      Properties locations = new Properties();
      locations.load(stream);
      return locations.getProperty(key);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A program that the Makefile has installed. */
  public static String installed(String server, String program) {
    return Path.of(location("installed"), server, "bin", program).toString();
  }

  public static String inJdk(String program) {
    return Path.of(System.getProperty("java.home"), "bin", program).toString();
  }

  public static Path folder() {
    try {
      return Files.createTempDirectory("server");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A port below those that the system gives to outgoing connections, so that it stays free. */
  public static int freePort() {
    while (true) {
      int port = ThreadLocalRandom.current().nextInt(10_000, 32_000);
      if (TAKEN.add(port) && canListen(port)) {
        return port;
      }
    }
  }

  private static boolean canListen(int port) {
    try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
      return socket.isBound();
    } catch (IOException e) {
      return false;
    }
  }

  /** Waits for it to end well. */
  public void finish() {
    if (status() != 0) {
      throw failure(null);
    }
  }

  /** Waits for its end, and returns its exit status. */
  public int status() {
    return process.onExit().join().exitValue();
  }

  public void awaitPort(int port) {
    await(
        () -> {
          try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            return socket.isConnected();
          }
        });
  }

  /** Waits until {@code isReady} returns true. Until then it may throw. */
  public void await(Callable<Boolean> isReady) {
    Instant deadline = Instant.now().plus(PATIENCE);
    Exception last = null;
    while (process.isAlive() && Instant.now().isBefore(deadline)) {
      try {
        if (isReady.call()) {
          return;
        }
      } catch (Exception e) {
        last = e;
      }
      LockSupport.parkNanos(100_000_000);
    }
    throw failure(last);
  }

  private IllegalStateException failure(Exception cause) {
    return new IllegalStateException("A program failed:\n" + output(), cause);
  }
}
