package dev.frazil.servers;

import java.io.IOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;

/**
 * A private authority, and a certificate of it for loopback.
 *
 * @param keys a key store with the server's key and its chain
 * @param authority the authority's certificate, in PEM format
 */
public record Certificates(Path keys, Path authority) {
  public static final String PASSWORD = "changeit";

  public static Certificates create(Path folder) {
    Path keys = folder.resolve("keys.p12");
    Path pem = folder.resolve("ca.pem");
    keytool(keys, "-genkeypair -keyalg EC -alias ca -dname CN=ca -ext bc:c");
    keytool(keys, "-genkeypair -keyalg EC -alias it -signer ca -dname CN=it -ext san=ip:127.0.0.1");
    keytool(keys, "-exportcert -rfc -alias ca -file", pem.toString());
    keytool(keys, "-delete -alias ca");
    return new Certificates(keys, pem);
  }

  /** Makes a trust store that holds the authority. */
  public Path trustStore() {
    Path trusted = keys.resolveSibling("trusted.p12");
    keytool(trusted, "-importcert -noprompt -file", authority.toString());
    return trusted;
  }

  public SSLContext serverContext() throws IOException, GeneralSecurityException {
    KeyManagerFactory managers = KeyManagerFactory.getInstance("PKIX");
    managers.init(
        KeyStore.getInstance(keys.toFile(), PASSWORD.toCharArray()), PASSWORD.toCharArray());
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(managers.getKeyManagers(), null, null);
    return tls;
  }

  private static void keytool(Path store, String arguments, String... more) {
    List<String> command = new ArrayList<>(List.of(Program.inJdk("keytool")));
    command.addAll(List.of(arguments.split(" ", -1)));
    command.addAll(List.of(more));
    command.addAll(List.of("-keystore", store.toString(), "-storepass", PASSWORD));
    new Program(command).finish();
  }
}
