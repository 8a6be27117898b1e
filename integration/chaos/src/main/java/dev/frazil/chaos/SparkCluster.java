package dev.frazil.chaos;

import dev.frazil.servers.Program;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** A standalone master, one or two workers with an executor each, and a driver. */
final class SparkCluster implements Cluster {

  private final Path folder = Program.folder();
  private final int port = Program.freePort();
  private final Supplier<JobSettings> job;
  private Program[] workers = new Program[2];
  private Program master;
  private Program driver;

  /** {@code job} is asked at each start. */
  SparkCluster(Supplier<JobSettings> job) {
    this.job = job;
  }

  private Program start(String main, String... arguments) throws IOException {
    Path home = Cluster.home("spark");
    String frazil = Cluster.jars("spark", "bridge", "jobs");
    String library = "-Dfrazil.library.path=" + System.getProperty("frazil.library.path");
    List<String> command =
        new ArrayList<>(
            List.of(
                "env",
                "JAVA_HOME=" + System.getProperty("java.home"),
                "SPARK_HOME=" + home,
                "SPARK_SCALA_VERSION=2.13",
                "SPARK_LOCAL_IP=" + Program.HOST));
    command.addAll(Cluster.java(folder));
    command.addAll(QUICK_START);
    Stream.of(
            "master=" + url(),
            "app.name=chaos",
            "driver.host=" + Program.HOST,
            "ui.enabled=false",
            "master.rest.enabled=false",
            "deploy.maxExecutorRetries=-1",
            "executor.memory=600m",
            "executor.extraClassPath=" + frazil,
            "executor.extraJavaOptions=" + library + " " + String.join(" ", QUICK_START),
            "executor.heartbeatInterval=1s",
            "network.timeoutInterval=2s",
            "storage.blockManagerHeartbeatTimeoutMs=8s",
            "sql.shuffle.partitions=3",
            "sql.streaming.checkpointLocation=" + folder.resolve("state"))
        .forEach(setting -> command.add("-Dspark." + setting));
    String classpath = home.resolve("jars/*") + File.pathSeparator + frazil;
    command.addAll(List.of("-Xmx1g", "-cp", classpath, main));
    command.addAll(List.of(arguments));
    return new Program(command);
  }

  private String url() {
    return "spark://" + Program.HOST + ":" + port;
  }

  private Program daemon(String name, String... arguments) throws IOException {
    Stream<String> address = Stream.of("--host", Program.HOST, "--webui-port", "0");
    return start(
        "org.apache.spark.deploy." + name,
        Stream.concat(address, Stream.of(arguments)).toArray(String[]::new));
  }

  @Override
  public void revive() throws IOException {
    if (master == null || !master.isAlive()) {
      master = daemon("master.Master", "--port", Integer.toString(port));
      master.awaitPort(port);
    }
    for (int i = 0; i < workers.length; i++) {
      if (workers[i] == null || !workers[i].isAlive()) {
        String work = folder.resolve("work" + i).toString();
        workers[i] =
            daemon("worker.Worker", "--cores", "2", "--memory", "1g", "--work-dir", work, url());
      }
    }
    // A failed query leaves its process running.
    if (driver != null && driver.output().contains("Exception in thread \"main\"")) {
      driver.kill();
    }
    if (driver == null || !driver.isAlive()) {
      driver = start("dev.frazil.chaos.SparkJob", job.get().save(folder).toString());
    }
  }

  @Override
  public List<Program> masters() {
    return Stream.of(driver, master).filter(Objects::nonNull).toList();
  }

  @Override
  public List<Program> workers() {
    return Arrays.stream(workers).filter(Objects::nonNull).toList();
  }

  /** A query keeps its number of tasks, so it is the workers that come and go. */
  @Override
  public void rescale(RandomGenerator random) {
    if (workers.length == 2) {
      workers[1].kill();
    }
    workers = Arrays.copyOf(workers, 3 - workers.length);
  }
}
