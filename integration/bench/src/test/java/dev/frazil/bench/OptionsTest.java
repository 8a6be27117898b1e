package dev.frazil.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.entry;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OptionsTest {
  @Test
  void runsAndVerifiesEverythingByDefault() {
    Options options = Options.parse();
    assertThat(options.jobs()).containsExactly(Job.values());
    assertThat(options.connectors()).containsExactly(Connector.values());
    assertThat(options.verify()).isTrue();
  }

  @Test
  void takesEveryOption() {
    String line =
        "--jobs flink-upsert,spark-append --connectors floor,frazil --rows 300k --repeats 5"
            + " --set a=b=c --jvm-flag -Xmx1g --no-verify --keep --profile --checkpoints 2";
    Options options = Options.parse(line.split(" "));
    assertThat(options.jobs()).containsExactly(Job.SPARK_APPEND, Job.FLINK_UPSERT);
    assertThat(options.connectors()).containsExactly(Connector.FRAZIL, Connector.FLOOR);
    assertThat(options.rows()).isEqualTo(300_000);
    assertThat(options.repeats()).isEqualTo(5);
    assertThat(options.properties()).containsExactly(entry("a", "b=c"));
    assertThat(options.checkpointSeconds()).isEqualTo(2);
    assertThat(options.jvmFlags()).containsExactly("-Xmx1g");
    assertThat(options.verify()).isFalse();
    assertThat(options.keep()).isTrue();
    assertThat(options.profile()).isTrue();
  }

  @ParameterizedTest
  @CsvSource({
    "--job flink-append, Unknown option --job",
    "--jobs append, --jobs takes flink-kafka-json",
    "--connectors iceberg, --connectors takes frazil",
    "--rows, --rows needs a value",
    "--rows 1.5m, --rows takes a whole number",
    "--rows 999999999999m, --rows takes a whole number",
    "--repeats 0, --repeats takes a whole number from 1",
    "--set key, --set takes KEY=VALUE",
  })
  void namesTheOptionAtFault(String line, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Options.parse(line.split(" ")))
        .withMessageStartingWith(message);
  }
}
