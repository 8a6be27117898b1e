package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.LoggerFactory;

/** The JVM survives the library: handles, panics, interrupts, logs and class loaders. */
class BridgeTest {
  @TempDir Path folder;
  private Table table;

  @BeforeEach
  void createTable() {
    table = Tables.create(folder, CommitTest.IDS, 2);
  }

  @Test
  void closingFreesEverythingAndLaterUseIsAnError() throws IOException {
    long before = FailPoints.openHandles();
    Job job = new Job(table);
    job.insert(1L).commit();
    assertThat(nativeThreads()).isPositive();
    job.close();
    job.close();
    assertThat(FailPoints.openHandles()).isEqualTo(before);
    await().until(() -> nativeThreads() == 0);
    assertThatThrownBy(() -> job.insert(2L)).hasMessageContaining("closed");
    assertThatThrownBy(job.writer::flush).hasMessageContaining("closed");
    assertThatThrownBy(() -> job.committer.commitOnce(List.of())).hasMessageContaining("closed");
  }

  @Test
  void anotherThreadMayCloseAWriterThatIsBeingFilled() {
    long before = FailPoints.openHandles();
    for (int round = 0; round < 20; round++) {
      closeWhileFilling(1 + 400 * round);
    }
    await()
        .untilAsserted(
            () -> {
              System.gc();
              assertThat(FailPoints.openHandles()).isLessThanOrEqualTo(before);
            });
  }

  private void closeWhileFilling(long rows) {
    AtomicLong written = new AtomicLong();
    CompletableFuture<Void> filling;
    try (Job job = new Job(table)) {
      Runnable fill =
          () -> {
            while (true) {
              job.insert(written.incrementAndGet());
            }
          };
      filling = CompletableFuture.runAsync(fill, task -> new Thread(task).start());
      while (written.get() < rows) {
        Thread.onSpinWait();
      }
    }
    assertThatThrownBy(filling::join)
        .hasCauseInstanceOf(FrazilException.class)
        .hasMessageContaining("closed");
  }

  private static long nativeThreads() throws IOException {
    try (Stream<Path> threads = Files.list(Path.of("/proc/self/task"))) {
      return threads.filter(thread -> name(thread).startsWith("frazil-io")).count();
    }
  }

  private static String name(Path thread) {
    try {
      return Files.readString(thread.resolve("comm"));
    } catch (IOException e) {
      return "a thread that has ended";
    }
  }

  @Test
  void aPanicIsAnExceptionAndSparesOtherWriters() {
    FailPoints.arm(Point.PANIC, table.location(), 0, 1);
    try (Job job = new Job(table)) {
      assertThatThrownBy(() -> job.insert(1L).commit())
          .isExactlyInstanceOf(FrazilException.class)
          .hasMessageContaining("injected panic");
      assertThatThrownBy(job::commit).hasMessageContaining("can only be closed");
    }
    try (Job job = new Job(table)) {
      assertThat(job.insert(2L).commit().dataRecords()).isEqualTo(1);
    }
  }

  @Test
  void aWaitCanBeInterruptedAndTheCoreLogsThroughSlf4j() {
    List<String> logged = new CopyOnWriteArrayList<>();
    Handler handler =
        new Handler() {
          @Override
          public void publish(LogRecord record) {
            logged.add(record.getLevel() + " " + record.getMessage());
          }

          @Override
          public void flush() {}

          @Override
          public void close() {}
        };
    Logger logger = Logger.getLogger("dev.frazil.core");
    logger.addHandler(handler);
    FailPoints.arm(Point.LOSE_REPLY, table.location(), 0, 1);
    Map<String, String> patient =
        Map.of("commit.retry.min-wait-ms", "3600000", "commit.retry.max-wait-ms", "3600000");
    try (Job job = new Job(table, patient)) {
      List<Bytes> prepared = job.insert(1L).prepare();
      Thread committing = Thread.currentThread();
      CompletableFuture<Void> interrupter =
          CompletableFuture.runAsync(
              () -> {
                try {
                  // The record must arrive while the call still runs.
                  await().until(() -> logged.toString().contains("the reply was lost"));
                } finally {
                  committing.interrupt();
                }
              });
      assertThatThrownBy(() -> job.committer.commitPrepared(prepared))
          .isInstanceOf(FrazilException.Interrupted.class);
      assertThat(Thread.interrupted()).isTrue();
      interrupter.join();
    } finally {
      logger.removeHandler(handler);
    }
    assertThat(logged)
        .anyMatch(line -> line.startsWith("INFO") && line.contains("the reply was lost"));
    assertThat(Rows.read(table)).hasSize(1);
  }

  private URLClassLoader newLoader() {
    URL[] jars =
        Stream.of(TableHandle.class, LoggerFactory.class)
            .map(type -> type.getProtectionDomain().getCodeSource().getLocation())
            .toArray(URL[]::new);
    return new URLClassLoader(jars, ClassLoader.getPlatformClassLoader());
  }

  private Object exists(ClassLoader loader) throws ReflectiveOperationException {
    Class<?> type = loader.loadClass(TableHandle.class.getName());
    return type.getMethod("exists")
        .invoke(
            type.getMethod("atPath", String.class, Map.class)
                .invoke(null, table.location(), Map.of()));
  }

  /** A session cluster gives each job a class loader of its own. */
  @Test
  void eachClassLoaderLoadsItsOwnCopy() throws Exception {
    try (URLClassLoader first = newLoader()) {
      assertThat(exists(first)).isEqualTo(true);
      for (int job = 0; job < 5; job++) {
        try (URLClassLoader second = newLoader()) {
          assertThat(exists(second)).isEqualTo(true);
        }
        System.gc();
      }
      assertThat(exists(first)).isEqualTo(true);
    }
    await().until(() -> nativeThreads() == 0);
  }

  @Test
  void everyCallerLearnsWhyTheLibraryDidNotLoad() throws IOException {
    String library = System.setProperty("frazil.library.path", folder + "/missing.so");
    try (URLClassLoader loader = newLoader()) {
      for (int call = 0; call < 2; call++) {
        assertThatThrownBy(() -> exists(loader))
            .cause()
            .hasMessageContainingAll("missing.so", "frazil.library.path");
      }
    } finally {
      System.setProperty("frazil.library.path", library);
    }
  }
}
