package dev.frazil.core;

import static dev.frazil.servers.Program.HOST;

import dev.frazil.servers.Program;
import dev.frazil.servers.profile.Gap;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;
import org.junit.jupiter.api.BeforeAll;

/** A Hive Metastore on Derby, which Frazil finds through {@code hive-conf-dir}. */
class HiveTest extends CatalogSuite {
  private static final Path FOLDER = Program.folder();
  private static final int PORT = Program.freePort();
  private static final String URI = "thrift://" + HOST + ":" + PORT;

  /** The metastore's own launcher would listen on every interface. */
  @BeforeAll
  static void start() throws Exception {
    HiveConf conf = new HiveConf();
    conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:hive;create=true");
    // Hive's locks lie in these tables.
    TxnDbUtil.prepDb(conf);
    conf.set("datanucleus.connectionPoolingType", "DBCP");
    conf.set("datanucleus.schema.autoCreateAll", "true");
    conf.set("hive.metastore.schema.verification", "false");
    conf.set("hive.metastore.warehouse.dir", FOLDER.resolve("warehouse").toUri().toString());
    HiveMetaStore.HMSHandler handler = new HiveMetaStore.HMSHandler("test", conf, false);
    TThreadPoolServer server =
        new TThreadPoolServer(
            new TThreadPoolServer.Args(
                    new TServerSocket(
                        new InetSocketAddress(InetAddress.getLoopbackAddress(), PORT)))
                .processor(
                    new TSetIpAddressProcessor<>(
                        RetryingHMSHandler.getProxy(conf, handler, false))));
    Thread thread = new Thread(server::serve);
    thread.setDaemon(true);
    thread.start();
    Files.writeString(
        FOLDER.resolve("hive-site.xml"),
        """
        <configuration>
          <property><name>hive.metastore.uris</name><value>%s</value></property>
        </configuration>"""
            .formatted(URI));
  }

  /** With no type it is Hive, as in the official connectors. */
  @Override
  Map<String, String> properties() {
    return Map.of(
        "hive-conf-dir", FOLDER.toString(), "warehouse", FOLDER.resolve("warehouse").toString());
  }

  @Override
  Map<String, String> officialProperties() {
    return Samples.with(properties(), "uri", URI);
  }

  @Override
  Set<Gap> gaps() {
    return Set.of(Gap.ANY_NAME);
  }
}
