package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * {@code frazil run}: its file, and its choice of an engine. The engines' own tests run jobs there.
 */
class JobFileTest {
  private static final String JOB = "[source]\nfiles = 'a.csv'\n[sink]\ntable = './t'\n";

  @TempDir Path folder;
  private Loads loads;

  @BeforeEach
  void open() {
    loads = new Loads(folder);
    loads.file("a.csv", "id,name\n" + Loads.named(0, 200));
  }

  private Command.Result run(Map<String, String> environment, String job, String... flags) {
    String[] words =
        Stream.concat(Stream.of("run", loads.file("job.toml", job)), Stream.of(flags))
            .toArray(String[]::new);
    Map<String, String> all = new HashMap<>(Map.of("PATH", "", "FLINK_HOME", "", "SPARK_HOME", ""));
    all.putAll(environment);
    try (Command command = new Command(all, Map.of(), words)) {
      return command.finish();
    }
  }

  private JsonNode choice(Map<String, String> environment, String job) {
    return CommandTest.json(run(environment, job, "--json", "--dry-run").lines().get(0));
  }

  /** An installation that prints its arguments, and runs nothing. */
  private String install(String program, String own, String ours, int code) throws IOException {
    Path script =
        Path.of(
            loads.file(
                program + "/bin/" + program,
                "#!/bin/sh\nprintf '<%s>' \"$@\"\nexit " + code + "\n"));
    assertThat(script.toFile().setExecutable(true)).isTrue();
    loads.file(program + "/" + own, "");
    String version = Command.run("--version").lines().get(0).substring("frazil ".length());
    Files.createFile(folder.resolve(program).resolve(ours + "-" + version + ".jar"));
    return folder.resolve(program).toString();
  }

  @Test
  void autoGoesBySizeAndByWhatIsInstalled() throws IOException {
    String flink = install("flink", "lib/flink-dist-1.20.3.jar", "lib/frazil-flink-1.20", 1);
    String spark =
        install("spark-submit", "jars/spark-core_2.12-3.5.1.jar", "jars/frazil-spark-3.5_2.12", 1);
    Map<String, String> both = Map.of("FLINK_HOME", flink, "PATH", spark + "/bin");
    String large = "local-limit = '1kb'\n" + JOB;

    assertThat(choice(both, JOB).toString())
        .contains(
            "\"engine\":\"local\"", "\"parallelism\":1", "under the `local-limit` of 10.00 GiB");
    assertThat(choice(both, large).get("engine").asText()).isEqualTo("spark");
    assertThat(choice(both, large + "[flink]\narguments = ['-Dx=y']").get("engine").asText())
        .isEqualTo("flink");
    assertThat(choice(Map.of("FLINK_HOME", flink), large).get("engine").asText())
        .isEqualTo("flink");
    assertThat(choice(Map.of(), large).toString())
        .contains("\"local\"", "no Spark was found", "no Flink was found");
    assertThat(choice(both, "follow = '1s'\n" + large).toString())
        .contains("\"local\"", "only the local engine follows");
    assertThat(loads.exists()).isFalse();

    assertThat(run(both, JOB).lines().get(0))
        .contains("engine local, parallelism 1: the input has 1.");
    loads.assertRows(Loads.namedRows(0, 200));
  }

  @Test
  void theParallelismGrowsWithTheInput() throws IOException {
    String flink = install("flink", "lib/flink-dist-2.1.0.jar", "lib/frazil-flink-2.1", 1);
    loads.file("a.csv", "id,name\n" + Loads.named(0, 200_000));
    try (var file = new RandomAccessFile(folder.resolve("a.csv").toFile(), "rw")) {
      file.setLength(12L << 30);
    }
    String job = JOB.replace("[sink]", "sample-size = '1kb'\n[sink]");
    assertThat(choice(Map.of("FLINK_HOME", flink), job).toString())
        .contains("\"flink\"", "\"parallelism\":12");
    assertThat(choice(Map.of(), job).get("parallelism").asInt())
        .isGreaterThanOrEqualTo(Math.min(2, Runtime.getRuntime().availableProcessors()));
  }

  @Test
  void anEngineThatCommitsNothingIsNotBelieved() throws IOException {
    String job =
        JOB
            + "[catalog]\n's3.secret-access-key' = 'hunter2'\n[spark]\nhome = 'spark-submit'\narguments = ['--name', 'a b;c']\n";
    assertThat(run(Map.of(), job, "--engine", "spark").err())
        .contains("there is no", "spark-submit");
    install("spark-submit", "jars/spark-core_2.13-4.1.0.jar", "jars/frazil-spark-4.1_2.13", 0);
    Command.Result result = run(Map.of(), job, "--engine", "spark", "--parallelism", "7");
    assertThat(result.code()).isEqualTo(5);
    assertThat(result.err())
        .contains("<--name><a b;c>", "frazil-spark-4.1_2.13-", "<7>")
        .doesNotContain("hunter2");
  }

  @Test
  void aWrongFileIsNamedWithoutItsSecrets() {
    Map.of(
            "version = 2\nnew = 1\n" + JOB,
            "has version 2",
            "engin = 'local'\n" + JOB,
            "line 1: unknown field `engin`",
            JOB + "mode = 'merge'\n",
            "line 5",
            JOB + "[catalog]\ntoken = hunter2\n",
            "line 6",
            JOB.replace("files", "table = 'db.t'\nfiles"),
            "either `files` or `table`",
            JOB.replace("[sink]", "delimeter = ';'\n[sink]"),
            "did you mean `delimiter`",
            JOB + "[options]\ndirty.polcy = 'skip'\n",
            "did you mean `dirty.policy`")
        .forEach(
            (job, message) -> {
              Command.Result result = run(Map.of(), job);
              assertThat(result.code()).as(job).isEqualTo(2);
              assertThat(result.err()).contains(message).doesNotContain("hunter2");
            });
  }

  @Test
  void theManualsJobRuns() throws IOException {
    String manual = Files.readString(Path.of("../../docs/jobs.md"));
    int start = manual.indexOf("```toml") + "```toml".length();
    loads.file("exports/a.csv", "ID,Zip,Since\n1,12345,01/02/2026\n");
    run(Map.of(), manual.substring(start, manual.indexOf("```", start))).lines();
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve("lake/shop/customers"))),
        List.of(Rows.row(1L, "12345", LocalDate.of(2026, 2, 1))));
  }

  @Test
  void noSecretOutlivesAKill() throws IOException {
    install("spark-submit", "jars/spark-core_2.13-4.1.0.jar", "jars/frazil-spark-4.1_2.13", 0);
    loads.file("spark-submit/bin/spark-submit", "#!/bin/sh\necho started\nexec /bin/sleep 5\n");
    String job =
        JOB + "[catalog]\n's3.secret-access-key' = 'hunter2'\n[spark]\nhome = 'spark-submit'\n";
    Path temporary = Files.createDirectory(folder.resolve("tmp"));
    String[] words = {"run", loads.file("job.toml", job), "--engine", "spark"};
    try (Command command = new Command(Map.of("TMPDIR", temporary.toString()), Map.of(), words)) {
      await().until(() -> command.err().contains("started"));
      command.kill();
    }
    assertThat(temporary).isEmptyDirectory();
  }
}
