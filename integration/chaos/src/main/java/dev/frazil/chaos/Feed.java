package dev.frazil.chaos;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.servers.Broker;
import dev.frazil.servers.Program;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * A Kafka broker whose topic gets the changes as JSON, and each delete as a message with no value.
 * The topic has one partition, so that every checkpoint holds a prefix of them.
 */
final class Feed implements AutoCloseable {
  private final Broker broker = new Broker(Program.folder(), Map.of());
  private final KafkaProducer<byte[], byte[]> producer;
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private long offset;

  /** A failure to send shows as a job that makes no progress. */
  @SuppressWarnings("FutureReturnValueIgnored")
  Feed(long keys, int rate) {
    broker.create(KafkaJob.TOPIC, 1);
    producer = broker.producer(Map.of());
    timer.scheduleAtFixedRate(
        () -> producer.send(message(Change.at(offset++, keys))),
        0,
        1_000_000 / rate,
        TimeUnit.MICROSECONDS);
  }

  /** Only the message's key has the row's. */
  private static ProducerRecord<byte[], byte[]> message(Change change) {
    String value = "{\"position\":%d,\"text\":\"%s\"}".formatted(change.offset(), change.text());
    return new ProducerRecord<>(
        KafkaJob.TOPIC,
        Long.toString(change.key()).getBytes(UTF_8),
        change.deletes() ? null : value.getBytes(UTF_8));
  }

  String address() {
    return broker.address();
  }

  @Override
  public void close() {
    timer.shutdownNow();
    producer.close();
    broker.close();
  }
}
