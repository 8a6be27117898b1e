package dev.frazil.examples;

import dev.frazil.oracle.Rows;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends clicks through Kafka and {@code KafkaToIceberg}, and checks that each arrives once. */
public final class RunKafka {
  private static final int CLICKS = 100_000;

  private RunKafka() {}

  public static void main(String[] args) throws IOException {
    Pipeline pipeline = new Pipeline(2);
    List<List<Object>> good = new ArrayList<>();
    try (var producer =
        new KafkaProducer<>(
            Map.of("bootstrap.servers", pipeline.brokers),
            new StringSerializer(),
            new StringSerializer())) {
      for (long id = 0; id < CLICKS; id++) {
        String visitor = id % 1000 == 999 ? null : "v" + id % 977;
        String message =
            "{\"id\": %d, \"visitor\": %s, \"page\": \"/p/%d\"}"
                .formatted(id, visitor == null ? null : '"' + visitor + '"', id % 50);
        var unused = producer.send(new ProducerRecord<>("clicks", message));
        if (visitor != null) {
          good.add(Rows.row(id, visitor, "/p/" + id % 50));
        }
      }
    }
    System.out.printf("Sent %,d clicks. Starting Flink%n", CLICKS);
    pipeline
        .job("KafkaToIceberg")
        .await(() -> pipeline.rows("web", "clicks").size() >= good.size());
    Rows.assertSame(pipeline.rows("web", "clicks"), good);
    List<List<Object>> dirty = pipeline.rows("web", "clicks_dirty");
    if (good.size() + dirty.size() != CLICKS) {
      throw new IllegalStateException("There are " + dirty.size() + " dirty clicks");
    }
    System.out.printf(
        "web.clicks has %,d of them, and web.clicks_dirty the other %,d, such as%n  %s%n",
        good.size(), dirty.size(), dirty.get(0));
    System.out.println("The tables are in " + pipeline.warehouse);
    System.exit(0);
  }
}
