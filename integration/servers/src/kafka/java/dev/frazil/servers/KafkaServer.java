package dev.frazil.servers;

import kafka.Kafka;
import kafka.tools.StorageTool;

/**
 * Formats a broker's storage unless that is done, and runs it. It takes a cluster's id and a file
 * of settings.
 */
public final class KafkaServer {
  private KafkaServer() {}

  public static void main(String[] args) {
    String[] format = {"format", "--ignore-formatted", "--cluster-id=" + args[0], "-c", args[1]};
    StorageTool.execute(format, System.out);
    Kafka.main(new String[] {args[1]});
  }
}
