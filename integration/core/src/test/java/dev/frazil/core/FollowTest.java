package dev.frazil.core;

import static dev.frazil.core.Loads.named;
import static dev.frazil.core.Loads.namedRows;
import static dev.frazil.oracle.Rows.row;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code frazil load --follow}. */
class FollowTest {
  private static final String HEADER = "id,name\n";
  private static final int KILLS = SlowRows.ARE_INCLUDED ? 50 : 20;

  @TempDir Path folder;
  private Loads loads;
  private final Random random = new Random(1);

  @BeforeEach
  void open() {
    loads = new Loads(folder);
  }

  private Command follow(Map<String, String> environment, String... arguments) {
    return loads.start(
        environment,
        Stream.concat(Stream.of(arguments), Stream.of("--follow", "--every", "20ms"))
            .toArray(String[]::new));
  }

  private void awaitRows(List<List<Object>> expected) {
    await().atMost(Duration.ofMinutes(1)).untilAsserted(() -> loads.assertRows(expected));
  }

  /** Kills it at a step of a write or a commit, or some time after its first commit. */
  private void killOnce(String... arguments) {
    boolean atStep = random.nextBoolean();
    try (Command command =
        follow(
            atStep ? Map.of("FRAZIL_KILL_AT", Integer.toString(1 + random.nextInt(30))) : Map.of(),
            arguments)) {
      await()
          .atMost(Duration.ofMinutes(1))
          .pollInterval(Duration.ofMillis(5))
          .until(() -> !command.isAlive() || !command.out().isEmpty());
      LockSupport.parkNanos(random.nextInt(150_000_000));
      Command.Result result = command.kill();
      assertThat(result.code()).as(result.err()).isEqualTo(137);
    }
  }

  /** The rate keeps it behind, so that most commits end inside a file. */
  @Test
  void killsLoseAndDoubleNothing() throws IOException {
    String[] flags = {
      folder + "/in",
      "--type",
      "id=long",
      "--threads",
      "2",
      "-o",
      "dirty.policy=table",
      "-o",
      "rate-limit.rows-per-second=2000"
    };
    int rows = 0;
    String unwritten = "";
    for (int kill = 0; kill < KILLS; kill++) {
      String text =
          unwritten
              + named(rows, rows + 300)
              + "bad"
              + kill
              + ",x\n"
              + named(rows + 300, rows + 600);
      rows += 600;
      int cut = kill % 10 == 9 ? text.length() : text.length() - random.nextInt(30);
      loads.append("in/log", (kill % 10 == 0 ? HEADER : "") + text.substring(0, cut));
      unwritten = text.substring(cut);
      if (kill % 10 == 5) {
        loads.file("in/packed" + kill, Loads.gzip(HEADER + named(rows, rows + 3000)));
        rows += 3000;
      }
      killOnce(flags);
      if (kill % 10 == 9) {
        Files.move(folder.resolve("in/log"), folder.resolve("in/log." + kill));
      }
    }
    assertThat(loads.rows().size()).isBetween(1, rows);
    try (Command command = follow(Map.of(), Arrays.copyOf(flags, flags.length - 2))) {
      awaitRows(namedRows(0, rows));
      command.stop().lines();
    }
    loads.assertRows(namedRows(0, rows));
    assertThat(loads.into("t_dirty").rows())
        .map(r -> r.get(5))
        .hasSize(KILLS)
        .doesNotHaveDuplicates();
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void changeEventsSurviveKillsAndMaintenance(String mode) {
    ChangeStream changes = new ChangeStream(1, 200);
    String[] flags = {
      folder + "/log",
      "--key",
      "id",
      "--type",
      "part=int",
      "--threads",
      "2",
      "-o",
      "upsert-mode=" + mode
    };
    for (int kill = 0; kill < 12; kill++) {
      loads.append("log", ChangeStream.events(changes.next(300)));
      killOnce(flags);
      if (kill % 4 == 3 && loads.exists()) {
        Command.run("maintain", loads.location().toString(), "--older-than", "0s").lines();
      }
    }
    try (Command command = follow(Map.of(), flags)) {
      for (int round = 0; round < 3; round++) {
        awaitRows(changes.expected());
        loads.append("log", ChangeStream.events(changes.next(50)));
      }
      awaitRows(changes.expected());
      command.stop().lines();
    }
  }

  @Test
  void whatIsStillBeingWrittenWaits() throws IOException {
    loads.file("in/a", HEADER);
    try (Command command = follow(Map.of(), folder + "/in")) {
      loads.append("in/a", "0,n0\n1,n");
      awaitRows(namedRows(0, 1));
      byte[] packed = Loads.gzip(HEADER + named(1, 500));
      loads.file("in/b", Arrays.copyOf(packed, packed.length / 2));
      await().until(() -> command.err().contains("tried again"));
      loads.file("in/b", packed);
      awaitRows(namedRows(0, 500));
      Command.Result result = command.stop();
      assertThat(result.lines()).hasSameSizeAs(Tables.snapshots(loads.table()));
      assertThat(result.err()).contains("has no end yet");
    }
  }

  @Test
  void aLogThatIsEmptiedIsReadFromItsStart() {
    try (Command command = follow(Map.of(), loads.file("log", HEADER + named(0, 50)))) {
      awaitRows(namedRows(0, 50));
      loads.file("log", HEADER + named(50, 200));
      awaitRows(namedRows(0, 200));
      command.stop().lines();
    }
  }

  @Test
  void rotatedLogsAreReadOldestFirst() throws IOException {
    List<String> names = List.of("app.log.2", "app.log.1", "app.log");
    for (String name : names) {
      Path file = Path.of(loads.file("in/" + name, HEADER + "1," + name + "\n"));
      Files.setLastModifiedTime(file, FileTime.fromMillis(1000L * (1 + names.indexOf(name))));
    }
    loads.load(folder + "/in", "--key", "id");
    loads.assertRows(List.of(row(1L, "app.log")));
  }

  @Test
  void anOldFileThatIsDamagedIsNotWaitedFor() throws IOException {
    byte[] packed = Loads.gzip(HEADER + named(1, 500));
    Files.setLastModifiedTime(
        Path.of(loads.file("in/old", Arrays.copyOf(packed, 99))), FileTime.fromMillis(1));
    loads.file("in/young", HEADER + named(0, 1));
    assertThat(loads.refusal(folder + "/in", "--follow")).contains("old: it is damaged");
  }

  @Test
  void aFileThatAnotherLoadTakesMeanwhileIsNotDoubled() {
    String second = loads.file("b", HEADER + named(200, 201));
    try (Command command =
        follow(
            Map.of(),
            loads.file("a", HEADER + named(0, 200)),
            second,
            "-o",
            "rate-limit.rows-per-second=50")) {
      await().until(() -> !command.out().isEmpty());
      loads.load(second);
      assertThat(command.finish().code()).isEqualTo(4);
    }
    assertThat(loads.rows()).doesNotHaveDuplicates();
  }

  @Test
  void pipesAreToldApart() throws IOException {
    Path fifo = folder.resolve("fifo");
    new Program(List.of("mkfifo", fifo.toString())).finish();
    try (Command command = follow(Map.of(), "-", fifo.toString())) {
      command.in().write((HEADER + named(0, 1)).getBytes(UTF_8));
      command.in().flush();
      awaitRows(namedRows(0, 1));
      Files.writeString(fifo, HEADER + named(1, 2));
      awaitRows(namedRows(0, 2));
      command.in().close();
      command.finish().lines();
    }
    loads.assertRows(namedRows(0, 2));
  }

  @Test
  void newColumnsAreFollowed() {
    try (Command command =
        follow(
            Map.of(), loads.file("log", "{\"id\":1,\"n\":null}\n"), "-o", "schema-sync=evolve")) {
      awaitRows(List.of(row(1L)));
      loads.append("log", "{\"id\":2,\"n\":2.5}\n");
      awaitRows(List.of(row(1L, null), row(2L, 2.5)));
      loads.append("log", "{\"id\":\"007\"}\n");
      assertThat(command.finish().err()).contains("line 3", "`id`");
    }
  }

  @Test
  void aPipeThatRepeatsItselfIsResumed() throws IOException {
    try (Command command = follow(Map.of())) {
      command.in().write((HEADER + named(0, 500) + "50").getBytes(UTF_8));
      command.in().flush();
      awaitRows(namedRows(0, 500));
      command.kill();
    }
    assertThat(loads.pipe((HEADER + named(0, 9)).getBytes(UTF_8), "--follow").err())
        .contains("ends before");
    try (Command command = follow(Map.of())) {
      command.in().write((HEADER + named(0, 9)).getBytes(UTF_8));
      command.in().flush();
      await().until(() -> command.err().contains("waits until"));
      assertThat(command.stop().code()).isEqualTo(2);
    }
    try (Command command = follow(Map.of())) {
      command.in().write((HEADER + named(0, 100)).getBytes(UTF_8));
      command.in().flush();
      await().until(() -> command.err().contains("waits until"));
      command.in().write(named(100, 700).strip().getBytes(UTF_8));
      command.in().close();
      command.finish().lines();
    }
    loads.pipe((HEADER + named(700, 710)).getBytes(UTF_8), "--follow").lines();
    loads.assertRows(namedRows(0, 710));
  }
}
