package dev.frazil.bench;

import dev.frazil.servers.Broker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** A broker with the pipelines' topics. Like the row caches, they are filled once and kept. */
final class Topics implements AutoCloseable {
  private final Path folder = Folders.home().resolve("rows").resolve("kafka-v1");
  private final Broker broker = new Broker(folder, Map.of("log.retention.ms", "-1"));

  String address() {
    return broker.address();
  }

  /** Fills a topic unless that is done, and returns what a table of its messages must hold. */
  Checksum fill(Topic topic, long messages) throws IOException {
    String name = topic.name(messages);
    Path checksum = folder.resolve(name + ".checksum");
    if (!Files.exists(checksum)) {
      System.err.println("  Filling the topic " + name);
      if (broker.ask(admin -> admin.listTopics().names()).contains(name)) {
        broker.ask(admin -> admin.deleteTopics(List.of(name)).all());
      }
      broker.create(name, Dataset.PARTS);
      var parts = topic.dataset().parts(messages);
      Checksum expected;
      try (var producer = broker.producer(Map.of("batch.size", "131072", "linger.ms", "100"))) {
        expected =
            IntStream.range(0, Dataset.PARTS)
                .parallel()
                .mapToObj(part -> send(producer, topic, name, part, parts.apply(part)))
                .reduce(Checksum.EMPTY, Checksum::plus);
      }
      Files.writeString(checksum, expected.format());
    }
    return Checksum.parse(Files.readString(checksum));
  }

  /** The number of messages that a topic really has. */
  long size(String name) {
    return broker.ends(name).values().stream().mapToLong(Long::longValue).sum();
  }

  /** A message that is not sent shows when the tables are checked. */
  private static Checksum send(
      Producer<byte[], byte[]> producer,
      Topic topic,
      String name,
      int part,
      Stream<Change> changes) {
    Messages messages = new Messages(topic);
    Checksum.Builder survivors = new Checksum.Builder();
    changes.forEachOrdered(
        change -> {
          var unused =
              producer.send(
                  new ProducerRecord<>(name, part, messages.key(change), messages.value(change)));
          if (change.survives()) {
            survivors.addRow(change.values());
          }
        });
    return survivors.build();
  }

  @Override
  public void close() {
    broker.close();
  }
}
