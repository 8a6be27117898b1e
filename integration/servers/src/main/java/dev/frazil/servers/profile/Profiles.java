package dev.frazil.servers.profile;

import java.util.List;

/** One of each profile, for all the tests of a JVM. */
public final class Profiles {
  public static final Profile GLUE = new Glue();
  public static final Profile S3_TABLES = new S3Tables();
  public static final Profile UNITY = new Unity();
  public static final Profile POLARIS = new Polaris();
  public static final Profile NESSIE = new Nessie();
  public static final Profile LAKEKEEPER = new Lakekeeper();
  public static final Profile OLD_ICEBERG = new OldIceberg();
  public static final Profile ONELAKE = new OneLake();

  private Profiles() {}

  /** All but OneLake's, which takes no writes. */
  public static List<Profile> writable() {
    return List.of(GLUE, S3_TABLES, UNITY, POLARIS, NESSIE, LAKEKEEPER, OLD_ICEBERG);
  }
}
