package dev.frazil.chaos;

import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;

/** What can go wrong. A fault of the network lasts until it has met a request. */
enum Fault {
  KILL_WORKER("`kill -9` of a worker"),
  KILL_MASTER("`kill -9` of a master"),
  KILL_AFTER_COMMIT("`kill -9` between a commit and its reply"),
  KILL_BEFORE_COMMIT("`kill -9` at a commit, which lands later"),
  FREEZE("A worker freezes, and wakes up"),
  CATALOG_OUTAGE("Catalog outage"),
  STORE_OUTAGE("Store outage"),
  LOST_REPLIES("Lost and repeated replies"),
  FULL_STORE("Full store"),
  FULL_DISK("Full local disk"),
  RESCALE("Rescaling");

  /** Longer than an engine waits for a heartbeat. */
  private static final Duration FROZEN = Duration.ofSeconds(11);

  final String title;

  Fault(String title) {
    this.title = title;
  }

  /** Returns when it is over, but for the processes that are yet to be started again. */
  void inject(Cluster cluster, Network network, RandomGenerator random) throws Exception {
    Duration length = Duration.ofMillis(random.nextInt(1_000, 5_000));
    boolean coin = random.nextBoolean();
    List<Program> workers = cluster.workers();
    Program worker = workers.get(random.nextInt(2) % workers.size());
    List<Program> victims = coin ? cluster.masters().subList(0, 1) : workers;
    switch (this) {
      case KILL_WORKER -> worker.kill();
      case KILL_MASTER -> (coin ? victims : cluster.masters()).forEach(Program::kill);
      case KILL_AFTER_COMMIT ->
          atCommit(
              cluster,
              network,
              victims,
              (request, server) -> {
                Reply reply = server.apply(request);
                victims.forEach(Program::kill);
                return reply;
              });
      case KILL_BEFORE_COMMIT ->
          atCommit(
              cluster,
              network,
              victims,
              (request, server) -> {
                victims.forEach(Program::kill);
                Proxy.delay(length.multipliedBy(3));
                return server.apply(request);
              });
      case FREEZE -> {
        forEach(List.of(worker), "kill", "-STOP");
        Proxy.delay(FROZEN);
        forEach(List.of(worker), "kill", "-CONT");
      }
      case CATALOG_OUTAGE -> {
        Reply reply = coin ? Reply.LOST : Reply.error(503, "down");
        refuse(cluster, network, network.catalog, request -> true, reply, length);
      }
      case STORE_OUTAGE -> {
        Reply reply = coin ? Reply.LOST : Reply.s3Error(503, "ServiceUnavailable");
        refuse(cluster, network, network.store, request -> true, reply, length);
      }
      case LOST_REPLIES -> loseReplies(cluster, network);
      case FULL_STORE -> {
        Reply reply =
            coin ? Reply.s3Error(507, "StorageFull") : Reply.s3Error(403, "QuotaExceeded");
        refuse(cluster, network, network.store, put -> put.method().equals("PUT"), reply, length);
      }
      // No file can grow, which needs no privilege. The error is EFBIG in place of ENOSPC.
      case FULL_DISK -> {
        forEach(cluster.all().toList(), "prlimit", "--fsize=0:", "--pid");
        Proxy.delay(length.plusSeconds(2));
        forEach(cluster.all().toList(), "prlimit", "--fsize=unlimited:", "--pid");
      }
      case RESCALE -> cluster.rescale(random);
    }
  }

  private static void atCommit(
      Cluster cluster, Network network, List<Program> victims, Proxy.Rule rule) throws Exception {
    AtomicBoolean isDue = new AtomicBoolean(true);
    network.strike(
        network.catalog, request -> Network.isJobsCommit(request) && isDue.getAndSet(false), rule);
    Patience.await("a commit", cluster, () -> !isDue.get());
    Patience.await("a kill", () -> victims.stream().noneMatch(Program::isAlive));
    network.mend();
  }

  private static void refuse(
      Cluster cluster,
      Network network,
      Proxy proxy,
      Predicate<Request> matches,
      Reply reply,
      Duration length)
      throws Exception {
    int before = network.struck();
    network.strike(proxy, matches, (request, server) -> reply);
    Patience.await("a request", cluster, () -> network.struck() > before);
    Proxy.delay(length);
    network.mend();
  }

  /**
   * Three commits, and a third of the store's requests meanwhile, are applied and not confirmed.
   *
   * <p>The store recovers after a while even if the commits have not come. A job that retries only
   * twice loses about one request in 27, so it may never finish a commit that reads many files.
   */
  private static void loseReplies(Cluster cluster, Network network) throws Exception {
    AtomicInteger commits = new AtomicInteger();
    AtomicInteger files = new AtomicInteger();
    Instant recovery = Instant.now().plusSeconds(30);
    network.strike(
        network.store,
        request -> files.incrementAndGet() % 3 == 0 && Instant.now().isBefore(recovery),
        (request, server) -> server.andThen(real -> Reply.LOST).apply(request));
    network.strike(
        network.catalog,
        Request::isCommit,
        (request, server) ->
            server
                .andThen(
                    real ->
                        switch (commits.getAndIncrement()) {
                          case 0 -> Reply.LOST;
                          case 1 -> Reply.error(502, "applied");
                          default -> server.apply(request);
                        })
                .apply(request));
    Patience.await("three commits", cluster, () -> commits.get() >= 3);
    network.mend();
  }

  /** Runs a command on the programs' processes, parents first. Some may have ended by then. */
  private static void forEach(List<Program> programs, String... words)
      throws IOException, InterruptedException {
    for (Program program : programs) {
      for (ProcessHandle process : program.processes().toList()) {
        List<String> command = new ArrayList<>(List.of(words));
        command.add(Long.toString(process.pid()));
        if (new ProcessBuilder(command).start().waitFor() != 0 && process.isAlive()) {
          throw new IOException(command + " failed");
        }
      }
    }
  }
}
