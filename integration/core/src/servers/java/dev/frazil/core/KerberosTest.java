package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.TableHandle;
import dev.frazil.servers.Program;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.kerby.kerberos.kerb.client.KrbClient;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** HDFS with Kerberos. Gradle names the files that the system's library reads. */
class KerberosTest extends HdfsSuite {
  private static final Path TICKETS = Path.of(System.getenv("KRB5CCNAME"));
  private static final Path TOKENS = Path.of(System.getenv("HADOOP_TOKEN_FILE_LOCATION"));
  private static final String PRINCIPAL = "hdfs/localhost@EXAMPLE.COM";

  @BeforeAll
  static void start() throws Exception {
    Files.deleteIfExists(TICKETS);
    Files.deleteIfExists(TOKENS);
    Properties settings = MiniKdc.createConf();
    settings.setProperty(MiniKdc.KDC_BIND_ADDRESS, Program.HOST);
    MiniKdc kdc = new MiniKdc(settings, FOLDER.toFile());
    kdc.start();
    File keytab = FOLDER.resolve("keytab").toFile();
    kdc.createPrincipal(keytab, "hdfs/localhost");
    Files.writeString(
        Path.of(System.getenv("KRB5_CONFIG")), Files.readString(kdc.getKrb5conf().toPath()));
    KrbClient client = new KrbClient(kdc.getKrb5conf().getParentFile());
    client.init();
    client.storeTicket(client.requestTgt(PRINCIPAL, keytab), TICKETS.toFile());

    CONF.set("hadoop.security.authentication", "kerberos");
    CONF.set("hadoop.rpc.protection", "privacy");
    CONF.set("dfs.block.access.token.enable", "true");
    CONF.set("dfs.encrypt.data.transfer", "true");
    CONF.set("ignore.secure.ports.for.testing", "true");
    CONF.set("dfs.web.authentication.kerberos.principal", PRINCIPAL);
    for (String node : List.of("namenode", "datanode")) {
      CONF.set("dfs." + node + ".kerberos.principal", PRINCIPAL);
      CONF.set("dfs." + node + ".keytab.file", keytab.toString());
    }
    UserGroupInformation.setConfiguration(CONF);
    UserGroupInformation.loginUserFromKeytab(PRINCIPAL, keytab.toString());
    startCluster();
  }

  /** Each name gets a client of its own, which logs in afresh. */
  private Map<String, String> freshCatalog() {
    return Samples.with(catalog(), "catalog-name", Samples.newName());
  }

  @Test
  void withNoTicketItTakesADelegationToken() throws Exception {
    Path aside = Files.move(TICKETS, FOLDER.resolve("aside"));
    try {
      assertThatThrownBy(() -> Catalog.of(freshCatalog()).listNamespaces(List.of()))
          .hasMessageContainingAll("KRB5CCNAME", "HADOOP_TOKEN_FILE_LOCATION");
      Credentials tokens = new Credentials();
      FileSystem.get(CONF).addDelegationTokens("hdfs", tokens);
      tokens.writeTokenStorageFile(new org.apache.hadoop.fs.Path(TOKENS.toUri()), CONF);
      TableHandle table = Samples.create(freshCatalog(), List.of());
      Samples.append(table, List.of(Samples.row(1)));
      assertThat(Scans.read(table)).containsExactly(Samples.row(1));
    } finally {
      Files.deleteIfExists(TOKENS);
      Files.move(aside, TICKETS);
    }
  }
}
