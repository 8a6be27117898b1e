package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import dev.frazil.servers.profile.Gap;
import dev.frazil.servers.profile.Profile;
import dev.frazil.servers.profile.Profiles;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The catalog suite on REST servers that differ from Iceberg Java's, and on stand-ins for them. */
@Tag("remote")
class RestCatalogsTest {
  /** The command runs on these too, in a process of its own. */
  abstract static class RestSuite extends CatalogSuite {
    @Test
    void theCommandLoadsEachFileOnceAndMaintainsTheNamespace(@TempDir Path folder) {
      String name = db.get(0) + ".t";
      Loads loads = new Loads(folder);
      List<String> words = new ArrayList<>(List.of("load", name, "--key", "id"));
      words.addAll(List.of("--property", "format-version=" + version()));
      for (int file = 0; file < 6; file++) {
        // So many names make a load's record too long for a summary.
        for (int part = 0; part < (file == 0 ? 20 : 1); part++) {
          String rows = "id,name\n" + Loads.named(5 * file, 5 * file + 7);
          words.add(loads.file("f" + file + "-" + part + ".csv", rows));
        }
        Command.run(properties(), words.toArray(String[]::new)).lines();
      }
      Command.run(properties(), "maintain", db.get(0)).lines();
      Table theirs = official.loadTable(Samples.identifier(db, "t"));
      assertThat(Tables.dataFiles(theirs)).hasSize(1);
      long maintained = theirs.currentSnapshot().snapshotId();
      Command.run(properties(), words.toArray(String[]::new)).lines();
      Rows.assertSame(Rows.read(theirs), Loads.namedRows(0, 32));
      assertThat(theirs.currentSnapshot().snapshotId()).isEqualTo(maintained);
    }
  }

  abstract static class StandIn extends RestSuite {
    final Profile profile;

    StandIn(Profile profile) {
      this.profile = profile;
    }

    @Override
    Map<String, String> properties() {
      return profile.properties();
    }

    @Override
    Map<String, String> officialProperties() {
      return Rest.properties();
    }

    @Override
    Set<Gap> gaps() {
      return profile.gaps();
    }
  }

  @Nested
  class Glue extends StandIn {
    Glue() {
      super(Profiles.GLUE);
    }

    @Test
    void aTableGoesUnderItsNamespacesLocation() {
      String location = S3.newFolder("s3");
      catalog.alterNamespace(db, Map.of("location", location));
      TableHandle table = catalog.table(db, "t");
      table.create(Samples.definition(List.of(), Map.of()));
      assertThat(table.load().location()).isEqualTo(location + "/t");
    }
  }

  @Nested
  @Tag("slow")
  class S3Tables extends StandIn {
    S3Tables() {
      super(Profiles.S3_TABLES);
    }

    @Test
    void aLoadThatFailsLeavesNoTable(@TempDir Path folder) {
      String file = new Loads(folder).file("f.csv", "id,name\n1,a\nx,b\n");
      Command.Result result =
          Command.run(properties(), "load", db.get(0) + ".t", file, "--type", "id=long");
      assertThat(result.code()).as(result.err()).isNotZero();
      assertThat(catalog.listTables(db)).isEmpty();
    }
  }

  @Nested
  @Tag("slow")
  class Unity extends StandIn {
    Unity() {
      super(Profiles.UNITY);
    }
  }

  @Nested
  @Tag("slow")
  class Polaris extends StandIn {
    Polaris() {
      super(Profiles.POLARIS);
    }
  }

  @Nested
  class Nessie extends StandIn {
    Nessie() {
      super(Profiles.NESSIE);
    }

    @Test
    void theKeyIndexFollowsCommitsWithoutReadingAFileAgain() {
      TableHandle table = catalog.table(db, "t");
      table.create(Samples.definition(Samples.KEY, Map.of()));
      ChangeStream changes = new ChangeStream(1, 100);
      try (Job job = new Job(table, Map.of("upsert-enabled", "true", "upsert-mode", "index"))) {
        for (int commit = 0; commit < 6; commit++) {
          job.write(changes.next(50)).commit();
        }
      }
      String data = table.load().location().substring("s3:/".length()) + "/data/";
      assertThat(profile.proxy().seen(r -> r.body().contains(data) && r.body().contains("\"GET\"")))
          .isNotEmpty()
          .noneMatch(r -> r.body().matches(".*\\d\\.parquet.*"));
      Rows.assertSame(Rows.read(Samples.load(official, table)), changes.expected());
    }

    @Test
    void aReadThatNeedsTheHistoryIsRefused() {
      TableHandle table = catalog.table(db, "t");
      table.create(Samples.definition(List.of(), Map.of()));
      List.of(1, 2).forEach(id -> Samples.append(table, List.of(Samples.row(id))));
      assertThatThrownBy(
              () ->
                  Scans.read(
                      new ScanPlan(
                          table,
                          new ScanPlan.Request(
                              WritePlan.Engine.FLINK, Map.of("changelog", "true"))),
                      1))
          .hasMessageContaining("only the newest snapshot");
      ScanPlan stream =
          new ScanPlan(
              table, new ScanPlan.Request(WritePlan.Engine.FLINK, Map.of("streaming", "true")));
      assertThatThrownBy(stream::initialOffset).hasMessageContaining("only the newest snapshot");
    }

    @Test
    void aFileIsLoadedAgainOnceItsRowsHaveBeenReplaced(@TempDir Path folder) {
      TableHandle table = catalog.table(db, "t");
      table.create(Samples.definition(List.of(), Map.of()));
      String file = new Loads(folder).file("f.csv", "id,part,val,seq\n1,0,row,0\n");
      Command.run(properties(), "load", table.toString(), file).lines();
      TableDefinition same = Samples.definition(List.of(), Map.of());
      Samples.append(table.stage(same, TableHandle.Staging.REPLACE), List.of(Samples.row(2)));
      Command.run(properties(), "load", table.toString(), file).lines();
      Rows.assertSame(Scans.read(table), List.of(Samples.row(1), Samples.row(2)));
    }

    /** Two commits by Frazil follow one whose reply is lost. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReplacementOrACompactionIsFoundBehindLaterCommits(boolean replaces) {
      TableHandle direct = catalog.table(db, "t");
      direct.create(Samples.definition(List.of(), Map.of()));
      Samples.append(direct, List.of(Samples.row(0)));
      try (Proxy gateway =
          losingReplies(
              () ->
                  List.of(2, 3).forEach(id -> Samples.append(direct, List.of(Samples.row(id)))))) {
        TableHandle table =
            Catalog.of(Samples.with(properties(), "uri", gateway.uri().toString())).table(db, "t");
        if (replaces) {
          TableDefinition same = Samples.definition(List.of(), Map.of());
          Samples.append(table.stage(same, TableHandle.Staging.REPLACE), List.of(Samples.row(1)));
        } else {
          assertThat(Call.compact(table).run()).containsEntry("rewritten_data_files", 1);
        }
        assertThat(gateway.seen(Request::isCommit)).hasSize(1);
      }
      Rows.assertSame(
          Scans.read(direct),
          List.of(Samples.row(replaces ? 1 : 0), Samples.row(2), Samples.row(3)));
    }

    /** A gateway that lets {@code meanwhile} run after each commit, and then loses the reply. */
    private Proxy losingReplies(Runnable meanwhile) {
      Proxy gateway = new Proxy(profile.proxy().uri());
      gateway.follow(
          (request, server) -> {
            Reply reply = server.apply(request);
            if (request.isCommit()) {
              meanwhile.run();
              return Reply.error(504, "lost");
            }
            // The server's own address would lead the client past the gateway.
            return request.target().contains("config")
                ? Reply.json(200, reply.body().replace("\"uri\"", "\"unused\""))
                : reply;
          });
      return gateway;
    }

    /** The reply is lost, and two other commits take the snapshot out of sight. */
    @Test
    void aBatchCommitIsFoundBehindLaterOnes() {
      TableHandle table = catalog.table(db, "t");
      table.create(Samples.definition(List.of(), Map.of()));
      Table theirs = Samples.load(official, table);
      try (Proxy gateway =
          losingReplies(() -> List.of(1, 2).forEach(it -> theirs.newAppend().commit()))) {
        Map<String, String> properties =
            Samples.with(properties(), "uri", gateway.uri().toString());
        try (Job job = new Job(Catalog.of(properties).table(db, "t"), Map.of())) {
          job.committer.commitOnce(job.insert(Samples.row(1).toArray()).flush());
        }
        assertThat(gateway.seen(Request::isCommit)).hasSize(1);
      }
      assertThat(Rows.read(theirs)).containsExactly(Samples.row(1));
    }
  }

  @Nested
  @Tag("slow")
  class Lakekeeper extends StandIn {
    Lakekeeper() {
      super(Profiles.LAKEKEEPER);
    }

    @Test
    void aFileOfSeveralPartsIsSigned() {
      TableHandle table = catalog.table(db, "t");
      table.create(Samples.definition(List.of(), Map.of()));
      Samples.append(table, Samples.noise(9));
      assertThat(profile.proxy().seen(request -> request.body().contains("partNumber=2")))
          .isNotEmpty();
      Rows.assertSame(Scans.read(table), Samples.noise(9));
    }
  }

  @Nested
  @Tag("slow")
  class OldIceberg extends StandIn {
    OldIceberg() {
      super(Profiles.OLD_ICEBERG);
    }
  }

  @Nested
  class SeaweedFs extends RestSuite {
    private static final Map<String, String> PROPERTIES = oneCommitAtATime(S3.catalog());

    /** The server can answer 200 to two commits that arrive together, and then keep only one. */
    private static Map<String, String> oneCommitAtATime(Map<String, String> properties) {
      Proxy proxy = new Proxy(URI.create(properties.get("uri")));
      proxy.follow(
          (request, server) -> {
            synchronized (SeaweedFs.class) {
              return server.apply(request);
            }
          });
      return Samples.with(properties, "uri", proxy.uri().toString());
    }

    @Override
    Map<String, String> properties() {
      return PROPERTIES;
    }

    @Override
    Set<Gap> gaps() {
      return Set.of(
          Gap.ANY_NAME,
          Gap.RENAME,
          Gap.NAMESPACE_PROPERTIES,
          Gap.EMPTIED_NAMESPACES,
          Gap.DELETION_VECTORS);
    }
  }

  @Test
  void oneLakeIsReadAndItsListOfEndpointsStopsEveryChange() {
    TableHandle written = Samples.create(Rest.properties(), List.of());
    Samples.append(written, List.of(Samples.row(1)));
    Catalog catalog = Catalog.of(Profiles.ONELAKE.properties());
    TableHandle table = catalog.table(written.toString());
    assertThat(Scans.read(table)).containsExactly(Samples.row(1));
    for (Runnable change :
        List.<Runnable>of(table::drop, () -> Samples.append(table, List.of(Samples.row(2))))) {
      assertThatThrownBy(change::run)
          .isInstanceOf(FrazilException.Unsupported.class)
          .hasMessageContaining("list of endpoints lacks");
    }
    assertThat(Profiles.ONELAKE.proxy().seen(request -> !request.method().equals("GET"))).isEmpty();
  }
}
