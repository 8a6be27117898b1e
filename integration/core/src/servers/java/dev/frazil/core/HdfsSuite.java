package dev.frazil.core;

import static dev.frazil.servers.Program.HOST;

import dev.frazil.servers.Program;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.io.FileIO;
import org.junit.jupiter.api.AfterAll;

/** A name service of two name nodes, which Frazil finds through {@code hadoop-conf-dir}. */
abstract class HdfsSuite extends StoreSuite {
  static final String SERVICE = "glacier";
  static final Path FOLDER = Program.folder();
  static final Configuration CONF = new Configuration();
  static MiniDFSCluster cluster;

  /** The second name node is the active one, so that a client has to look for it. */
  static void startCluster() throws IOException {
    MiniDFSNNTopology.NSConf service = new MiniDFSNNTopology.NSConf(SERVICE);
    for (String name : new String[] {"a", "b"}) {
      int port = Program.freePort();
      service.addNN(
          new MiniDFSNNTopology.NNConf(name).setIpcPort(port).setHttpPort(Program.freePort()));
      CONF.set("dfs.namenode.rpc-address." + SERVICE + "." + name, HOST + ":" + port);
    }
    cluster =
        new MiniDFSCluster.Builder(CONF, FOLDER.resolve("data").toFile())
            .nnTopology(new MiniDFSNNTopology().addNameservice(service))
            .build();
    cluster.transitionToActive(1);
    CONF.set("dfs.nameservices", SERVICE);
    CONF.set("dfs.ha.namenodes." + SERVICE, "a,b");
    CONF.set(
        "dfs.client.failover.proxy.provider." + SERVICE,
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider");
    CONF.set("fs.defaultFS", "hdfs://" + SERVICE);
    try (OutputStream site = Files.newOutputStream(FOLDER.resolve("hdfs-site.xml"))) {
      CONF.writeXml(site);
    }
  }

  @AfterAll
  static void stopCluster() {
    cluster.shutdown();
  }

  @Override
  String root() {
    return "hdfs://" + SERVICE + "/lake";
  }

  @Override
  Map<String, String> properties() {
    return Map.of("hadoop-conf-dir", FOLDER.toString());
  }

  @Override
  FileIO io() {
    return new HadoopFileIO(CONF);
  }
}
