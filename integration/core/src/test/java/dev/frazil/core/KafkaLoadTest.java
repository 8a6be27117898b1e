package dev.frazil.core;

import static dev.frazil.core.DynamicJob.json;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.Manual;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Broker;
import dev.frazil.servers.Certificates;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import java.nio.file.Path;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code frazil load} from a real broker. */
@Tag("remote")
class KafkaLoadTest {
  private static final Duration PATIENCE = Duration.ofMinutes(1);
  private static final String SECURE = Program.HOST + ":" + Program.freePort();
  private static Certificates certificates;
  private static Broker broker;

  @TempDir Path folder;
  private final String topic = Samples.newName();
  private Loads loads;

  @BeforeAll
  static void start(@TempDir Path home) {
    certificates = Certificates.create(home);
    String module = "org.apache.kafka.common.security.";
    broker =
        new Broker(
            home.resolve("kafka"),
            Map.of(
                "listeners",
                "SASL_SSL://" + SECURE,
                "ssl.keystore.location",
                certificates.keys().toString(),
                "ssl.keystore.password",
                Certificates.PASSWORD,
                "sasl.enabled.mechanisms",
                "PLAIN,SCRAM-SHA-512",
                "listener.name.sasl_ssl.plain.sasl.jaas.config",
                module + "plain.PlainLoginModule required user_me=\"hard-frost\";",
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config",
                module + "scram.ScramLoginModule required;"));
  }

  @AfterAll
  static void stop() {
    broker.close();
  }

  @BeforeEach
  void create() {
    loads = new Loads(folder);
    broker.create(topic, 2);
  }

  private String url() {
    return "kafka://" + broker.address() + "/" + topic;
  }

  private static void send(
      Producer<byte[], byte[]> producer, String topic, int partition, String key, String value) {
    var unused = producer.send(new ProducerRecord<>(topic, partition, json(key), json(value)));
  }

  private void send(Producer<byte[], byte[]> producer, int partition, long from, long to) {
    LongStream.range(from, to)
        .forEach(id -> send(producer, topic, partition, null, "{`id`:" + id + "}"));
    producer.flush();
  }

  private void send(int partition, long from, long to) {
    try (var producer = broker.producer(Map.of())) {
      send(producer, partition, from, to);
    }
  }

  private static List<List<Object>> ids(long from, long to) {
    return LongStream.range(from, to).mapToObj(Rows::row).toList();
  }

  private void awaitRows(List<List<Object>> expected) {
    await().atMost(PATIENCE).untilAsserted(() -> loads.assertRows(expected));
  }

  private void deleteBefore(int partition, long offset) {
    var wanted = Map.of(new TopicPartition(topic, partition), RecordsToDelete.beforeOffset(offset));
    broker.ask(admin -> admin.deleteRecords(wanted).all());
  }

  @Test
  void theManualsCommandsRun() {
    for (String name : List.of("clicks", "views")) {
      broker.create(name, 1);
      try (var producer = broker.producer(Map.of())) {
        send(producer, name, 0, null, "{`page`:`" + name + "`,`ts`:`2026-01-05T10:00:00Z`}");
      }
    }
    String setup = "cd \"$1\"; command=$2; frazil() { \"$command\" \"$@\"; }\n";
    for (String page : Manual.pages("console kafka")) {
      for (Manual.Example example : Manual.examples(page, "console kafka")) {
        String script =
            example.code().replaceAll("(?m)^\\$ ", "").replace("localhost:9092", broker.address());
        String command = System.getProperty("frazil.test.command");
        new Program(List.of("bash", "-ec", setup + script, "bash", folder.toString(), command))
            .finish();
      }
    }
    assertThat(Stream.of("db/clicks", "raw/clicks", "raw/views"))
        .map(
            name ->
                Rows.read(Tables.load(folder.resolve("lake/" + name))).stream()
                    .map(row -> row.get(0))
                    .toList())
        .containsExactly(List.of("clicks"), List.of("clicks"), List.of("views"));
  }

  @Test
  void eachRunTakesWhatIsNewInAnyCompression() {
    assertThat(loads.run(url()).out()).contains("nothing new");
    long count = 0;
    for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
      try (var producer = broker.producer(Map.of("compression.type", codec))) {
        send(producer, (int) (count / 100 % 2), count, count + 100);
      }
      count += 100;
      loads.load(url());
      loads.assertRows(ids(0, count));
    }
    assertThat(loads.run(url()).out()).contains("nothing new");

    var table = loads.table();
    table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
    loads.load(url());
    loads.assertRows(ids(0, count));
    loads.table().expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
    assertThat(loads.run(url()).out()).contains("nothing new");
  }

  @Test
  void severalTopicsGoToOneTableOrEachToItsOwn() {
    String other = topic + ".b";
    broker.create(other, 1);
    send(0, 0, 5);
    try (var producer = broker.producer(Map.of())) {
      var unused = producer.send(new ProducerRecord<>(other, 0, 1500L, null, json("{`id`:5}")));
    }
    loads.load(url() + "," + other);
    loads.assertRows(ids(0, 6));
    loads
        .into("raw_{topic}")
        .load(url(), url() + ".b", "-o", "message.keep-columns=offset,timestamp");
    assertThat(loads.into("raw_" + topic).rows()).hasSize(5);
    loads
        .into("raw_" + other)
        .assertRows(List.of(Rows.row(5L, 0L, OffsetDateTime.parse("1970-01-01T00:00:01.5Z"))));
  }

  @Test
  void onlyCommittedTransactionsAreRead() {
    try (var producer = broker.producer(Map.of("transactional.id", topic))) {
      producer.initTransactions();
      producer.beginTransaction();
      send(producer, 0, 0, 10);
      producer.commitTransaction();
      producer.beginTransaction();
      send(producer, 0, 100, 110);
      send(producer, 1, 110, 120);
      producer.abortTransaction();
      producer.beginTransaction();
      send(producer, 0, 10, 20);
      loads.load(url());
      loads.assertRows(ids(0, 10));
      producer.commitTransaction();
    }
    await()
        .atMost(PATIENCE)
        .until(() -> broker.ends(topic).get(new TopicPartition(topic, 0)) == 33);
    loads.load(url());
    loads.assertRows(ids(0, 20));
    // Retention that takes only markers and aborted messages loses nothing.
    broker.ends(topic).forEach((partition, end) -> deleteBefore(partition.partition(), end));
    send(0, 20, 21);
    loads.load(url());
    loads.assertRows(ids(0, 21));
  }

  @Test
  void offsetsThatAreGoneStopTheLoadUntilItIsForced() {
    send(0, 0, 10);
    loads.load(url());
    send(0, 100, 105);
    send(0, 10, 15);
    deleteBefore(0, 15);
    assertThat(loads.refusal(url()))
        .contains("partition 0 of the topic " + topic, "offsets 10 to 14", "--force");
    loads.load(url(), "--force");
    loads.assertRows(ids(0, 15));

    broker.ask(admin -> admin.deleteTopics(List.of(topic)).all());
    broker.create(topic, 2);
    send(0, 15, 20);
    assertThat(loads.refusal(url())).contains("cut short or made anew");
    send(0, 20, 50);
    // With the message before the table's offset gone, only the topic's id tells.
    deleteBefore(0, 20);
    assertThat(loads.refusal(url())).contains("another id", "made anew");
    loads.load(url(), "--force");
    loads.assertRows(Stream.concat(ids(0, 15).stream(), ids(35, 50).stream()).toList());
    assertThat(loads.run(url()).out()).contains("nothing new");
  }

  @Test
  @Tag("slow")
  void aLoadThatFollowsNoticesNewPartitionsAndOutlivesItsBroker() {
    try (Command command = loads.start(Map.of(), url(), "--follow", "--every", "100ms")) {
      send(0, 0, 10);
      awaitRows(ids(0, 10));
      broker.ask(admin -> admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(3))).all());
      await().atMost(PATIENCE).ignoreExceptions().until(() -> broker.ends(topic).size() == 3);
      send(2, 10, 20);
      awaitRows(ids(0, 20));
      broker.restart();
      send(1, 20, 30);
      awaitRows(ids(0, 30));
      Command.Result result = command.stop();
      assertThat(result.code()).as(result.err()).isZero();
    }
  }

  @Test
  void aLoadThatFollowsStopsWhenItsTopicIsMadeAnew() {
    send(0, 0, 10);
    try (Command command = loads.start(Map.of(), url(), "--follow", "--every", "100ms")) {
      awaitRows(ids(0, 10));
      command.pauseFor(
          () -> {
            broker.ask(admin -> admin.deleteTopics(List.of(topic)).all());
            broker.create(topic, 8);
            send(0, 10, 40);
          });
      await().atMost(PATIENCE).until(() -> !command.isAlive());
      // A request that was under way at the pause may have been answered while the topic was gone.
      assertThat(command.err()).containsAnyOf("made anew", "has no topic");
    }
    loads.assertRows(ids(0, 10));
    loads.load(url(), "--force");
    loads.assertRows(ids(0, 40));
  }

  @Test
  void eventsOfASecondSourceTableStopTheLoad() {
    String event = "{`after`:{`id`:1},`source`:{`db`:`db`,`table`:`%s`},`op`:`c`}";
    try (var producer = broker.producer(Map.of())) {
      send(producer, topic, 0, "{`id`:1}", event.formatted("one"));
      send(producer, topic, 0, "{`id`:1}", event.formatted("other"));
    }
    assertThat(loads.run(url(), "--format", "debezium").err()).contains("'db.one' and 'db.other'");
  }

  @Test
  void aTruncateEmptiesTheTableForAllThreads() {
    String event = "{`after`:{`id`:%d},`source`:{`db`:`db`,`table`:`t`},`op`:`%s`}";
    try (var producer = broker.producer(Map.of())) {
      for (int id = 0; id < 60; id++) {
        send(
            producer,
            topic,
            0,
            id == 29 ? null : "{`id`:" + id + "}",
            event.formatted(id, id == 29 ? "t" : "c"));
      }
    }
    loads.load(url(), "--format", "debezium", "--threads", "3");
    loads.assertRows(ids(30, 60));
  }

  @Test
  void ofTwoLoadsOfOneTopicTheLaterFails() {
    // A full batch makes the first load create the table, which shows that it is reading.
    send(0, 0, 5000);
    try (Command command = loads.start(Map.of(), url(), "--follow", "--every", "1h")) {
      await().atMost(PATIENCE).until(loads::exists);
      loads.load(url());
      assertThat(command.stop().code()).isEqualTo(4);
    }
    loads.assertRows(ids(0, 5000));
  }

  @Test
  void tlsAndSaslWorkAndAWrongLoginIsNamed() {
    send(0, 0, 10);
    var scram = new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096);
    broker.ask(
        admin ->
            admin
                .alterUserScramCredentials(
                    List.of(new UserScramCredentialUpsertion("me", scram, "hard-frost")))
                .all());
    String trust = "ssl.ca.location=" + certificates.authority();
    assertThat(secure("PLAIN", "hard-frost", "client.id=untrusting").err()).contains("certificate");
    Command.Result refused = secure("PLAIN", "thin-ice", trust);
    assertThat(refused.code()).isEqualTo(2);
    assertThat(refused.err()).contains("Invalid username or password").doesNotContain("thin-ice");
    assertThat(secure("PLAIN", "hard-frost", trust).lines()).isNotEmpty();
    send(1, 10, 20);
    assertThat(secure("SCRAM-SHA-512", "hard-frost", trust).lines()).isNotEmpty();
    // The cluster is the same under its other address.
    loads.load(url());
    loads.assertRows(ids(0, 20));
  }

  private Command.Result secure(String mechanism, String password, String more) {
    Stream<String> properties =
        Stream.of(
            "security.protocol=sasl_ssl",
            "sasl.mechanism=" + mechanism,
            "sasl.username=me",
            "sasl.password=env:SECRET",
            more);
    String[] arguments =
        Stream.concat(
                Stream.of("kafka://" + SECURE + "/" + topic), properties.map(it -> "--kafka=" + it))
            .toArray(String[]::new);
    try (Command command = loads.start(Map.of("SECRET", password), arguments)) {
      return command.finish();
    }
  }

  @Test
  void whatCannotWorkIsRefusedByName() {
    assertThat(loads.refusal(url() + "x")).contains("no topic " + topic + "x");
    assertThat(loads.refusal(url(), "--kafka", "isolation.level=read_uncommitted"))
        .contains("`isolation.level`");
    assertThat(loads.refusal(url(), "--kafka", "sasl.pasword=thin-ice"))
        .contains("sasl.pasword")
        .doesNotContain("thin-ice");
    assertThat(loads.refusal(url(), "--delimiter", ";")).contains("--delimiter is for files");
    assertThat(loads.refusal(url(), "--overwrite")).contains("cannot overwrite");
    try (var producer = broker.producer(Map.of())) {
      send(producer, topic, 1, null, "{");
    }
    assertThat(loads.refusal(url()))
        .contains("topic " + topic + ", partition 1, offset 0", "no JSON");
  }

  @Test
  void killsLeaveEveryMessageInTheTableOnce() {
    killOften("append", SlowRows.ARE_INCLUDED ? 50 : 8);
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void killsLeaveEachKeysLastRow(String mode) {
    killOften(mode, 8);
  }

  private void killOften(String mode, int kills) {
    boolean isKeyed = !mode.equals("append");
    List<String> arguments =
        new ArrayList<>(List.of(url(), "--threads", "2", "-o", "dirty.policy=table"));
    arguments.addAll(isKeyed ? List.of("--key", "id", "-o", "upsert-mode=" + mode) : List.of());
    String[] following =
        Stream.concat(arguments.stream(), Stream.of("--follow", "--every", "20ms"))
            .toArray(String[]::new);
    Random random = new Random(kills);
    Map<Long, Long> expected = new HashMap<>();
    List<Object> dirty = new ArrayList<>();
    long count = 0;
    try (var producer = broker.producer(Map.of())) {
      for (int kill = 0; kill < kills; kill++) {
        boolean atStep = random.nextBoolean();
        Map<String, String> environment =
            atStep ? Map.of("FRAZIL_KILL_AT", Integer.toString(1 + random.nextInt(20))) : Map.of();
        try (Command command = loads.start(environment, following)) {
          for (int after = random.nextInt(10);
              command.isAlive() && (command.out().isEmpty() || after-- > 0); ) {
            for (int i = 0; i < 10; i++, count++) {
              long id = isKeyed ? random.nextInt(100) : count;
              boolean deletes = isKeyed && random.nextInt(5) == 0;
              String value = deletes ? null : "{`id`:%d,`n`:%d}".formatted(id, count);
              if (count % 37 == 0) {
                value = "bad " + count;
                dirty.add(value);
              } else if (deletes) {
                expected.remove(id);
              } else {
                expected.put(id, count);
              }
              send(producer, topic, (int) (id % 2), Long.toString(id), value);
            }
            LockSupport.parkNanos(10_000_000);
          }
          Command.Result result = command.kill();
          assertThat(result.code()).as(result.err()).isEqualTo(137);
        }
      }
    }
    loads.load(arguments.toArray(String[]::new));
    loads.assertRows(
        expected.entrySet().stream().map(it -> Rows.row(it.getKey(), it.getValue())).toList());
    assertThat(loads.into("t_dirty").rows().stream().map(row -> row.get(5)))
        .containsExactlyInAnyOrderElementsOf(dirty);
  }
}
