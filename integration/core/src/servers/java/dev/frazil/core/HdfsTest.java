package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** HDFS with high availability. */
class HdfsTest extends HdfsSuite {
  @BeforeAll
  static void start() throws IOException {
    startCluster();
  }

  @Test
  void aJobOutlastsAFailover() throws IOException {
    TableHandle table = Samples.create(catalog(), List.of());
    try (Job job = new Job(table, Map.of())) {
      for (int standby : new int[] {1, 0}) {
        job.insert(Samples.row(standby).toArray());
        cluster.transitionToStandby(standby);
        cluster.transitionToActive(1 - standby);
        job.commit();
      }
    }
    Rows.assertSame(Rows.read(official(table, 3)), List.of(Samples.row(0), Samples.row(1)));
  }

  @Test
  void aPathWithNoSchemeLiesInTheDefaultFileSystem() {
    String warehouse = "/" + Samples.newName();
    TableHandle table = Samples.create(Samples.with(catalog(), "warehouse", warehouse), List.of());
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(Rows.read(official(table, 2))).containsExactly(Samples.row(1));
    assertThat(java.nio.file.Path.of(warehouse)).doesNotExist();
  }

  @Test
  @Timeout(30)
  void aWrongHostIsNamed() {
    String warehouse = "hdfs://127.0.0.1:" + Program.freePort() + "/lake";
    Catalog wrong = Catalog.of(Samples.with(catalog(), "warehouse", warehouse));
    assertThatThrownBy(() -> wrong.listNamespaces(List.of()))
        .hasMessageContainingAll(warehouse, "host");
  }

  @ParameterizedTest
  @ValueSource(strings = {"027", "u=rwx,g=rx,o="})
  void newFilesAndFoldersHaveTheUsersUmask(String umask) throws IOException {
    Map<String, String> catalog =
        Samples.with(catalog(), "hadoop.fs.permissions.umask-mode", umask);
    TableHandle table = Samples.create(catalog, List.of());
    Samples.append(table, List.of(Samples.row(1)));
    var files = cluster.getFileSystem(cluster.getNameNode(0).isActiveState() ? 0 : 1);
    for (String name : List.of("data", "metadata")) {
      var folder = new org.apache.hadoop.fs.Path(table.load().location(), name);
      var path = org.apache.hadoop.fs.Path.getPathWithoutSchemeAndAuthority(folder);
      assertThat(files.getFileStatus(path).getPermission()).hasToString("rwxr-x---");
      assertThat(files.listStatus(path))
          .isNotEmpty()
          .allSatisfy(file -> assertThat(file.getPermission()).hasToString("rw-r-----"));
    }
  }
}
