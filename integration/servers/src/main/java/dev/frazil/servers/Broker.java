package dev.frazil.servers;

import static dev.frazil.servers.Program.HOST;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A Kafka cluster of one process, on loopback. */
public final class Broker implements AutoCloseable {
  private static final String CLUSTER_ID = "ZnJhemlsLXRlc3RzLTAwMA";

  private final int port = Program.freePort();
  private final Path settingsFile;
  private final Admin admin;
  private Program program;

  /**
   * Starts it.
   *
   * @param folder where its topics are, or will be
   * @param more further settings. Its {@code listeners} come besides the usual ones.
   */
  public Broker(Path folder, Map<String, String> more) {
    String controller = HOST + ":" + Program.freePort();
    Properties settings = new Properties();
    settings.putAll(
        Map.of(
            "process.roles", "broker,controller",
            "node.id", "1",
            "controller.listener.names", "CONTROLLER",
            "controller.quorum.voters", "1@" + controller,
            "log.dirs", folder.resolve("logs").toString(),
            "offsets.topic.replication.factor", "1",
            "offsets.topic.num.partitions", "1",
            "transaction.state.log.replication.factor", "1",
            "transaction.state.log.min.isr", "1",
            "transaction.state.log.num.partitions", "1"));
    settings.put(
        "listener.security.protocol.map",
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL");
    settings.putAll(more);
    String listeners = "PLAINTEXT://" + address() + ",CONTROLLER://" + controller;
    settings.merge("listeners", listeners, (others, usual) -> usual + "," + others);
    settingsFile = folder.resolve("server.properties");
    try {
      Files.createDirectories(folder);
      try (Writer file = Files.newBufferedWriter(settingsFile)) {
        settings.store(file, null);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    admin = Admin.create(Map.of("bootstrap.servers", address()));
    start();
  }

  private void start() {
    program =
        new Program(
            List.of(
                Program.inJdk("java"),
                "-Xmx768m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp",
                Program.location("kafka.classpath"),
                "dev.frazil.servers.KafkaServer",
                CLUSTER_ID,
                settingsFile.toString()));
    program.awaitPort(port);
    program.await(() -> !ask(it -> it.describeCluster().nodes()).isEmpty());
  }

  /** Kills it, and starts it again on the same topics. */
  public void restart() {
    program.kill();
    start();
  }

  public String address() {
    return HOST + ":" + port;
  }

  /** Makes a request of its administration, and waits for the answer. */
  public <T> T ask(Function<Admin, KafkaFuture<T>> request) {
    try {
      return request.apply(admin).get();
    } catch (ExecutionException e) {
      throw new IllegalStateException(e.getCause());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException(e);
    }
  }

  /** Creates a topic, and waits until each of its partitions is served. */
  public void create(String topic, int partitions) {
    // The name of a deleted topic is not free at once.
    program.await(
        () -> {
          ask(it -> it.createTopics(List.of(new NewTopic(topic, partitions, (short) 1))).all());
          return true;
        });
    program.await(() -> ends(topic).size() == partitions);
  }

  /** The offset after the last message of each partition. */
  public Map<TopicPartition, Long> ends(String topic) {
    Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
    ask(it -> it.describeTopics(List.of(topic)).topicNameValues().get(topic))
        .partitions()
        .forEach(it -> wanted.put(new TopicPartition(topic, it.partition()), OffsetSpec.latest()));
    Map<TopicPartition, Long> ends = new HashMap<>();
    ask(it -> it.listOffsets(wanted).all()).forEach((key, end) -> ends.put(key, end.offset()));
    return ends;
  }

  public KafkaProducer<byte[], byte[]> producer(Map<String, String> settings) {
    Map<String, Object> all = new HashMap<>(settings);
    all.put("bootstrap.servers", address());
    return new KafkaProducer<>(all, new ByteArraySerializer(), new ByteArraySerializer());
  }

  /** Stops it cleanly, so that its topics need no recovery at its next start. */
  @Override
  public void close() {
    admin.close();
    program
        .processes()
        .limit(1)
        .forEach(
            process -> {
              process.destroy();
              process.onExit().join();
            });
  }
}
