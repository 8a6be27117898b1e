package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Table;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Loads and copies with a REST catalog and S3. */
@Tag("remote")
class RemoteLoadTest {
  @TempDir Path folder;
  private final String name = "n" + UUID.randomUUID().toString().replace("-", "") + ".t";

  private Table table() {
    return Samples.official(Rest.properties()).loadTable(TableIdentifier.parse(name));
  }

  private static void put(String location, byte[] content) throws IOException {
    try (S3FileIO io = new S3FileIO()) {
      io.initialize(S3.properties(S3.ENDPOINT));
      try (OutputStream out = io.newOutputFile(location).createOrOverwrite()) {
        out.write(content);
      }
    }
  }

  @Test
  void objectsAreFoundByGlobAndLoadedOnce() throws IOException {
    String in = S3.newFolder("s3");
    put(in + "/a b/1%20[x].csv", ("id,name\n" + Loads.named(0, 120_000)).getBytes(UTF_8));
    put(in + "/c/2.csv.gz", Loads.gzip("id,name\n" + Loads.named(120_000, 120_010)));
    put(in + "/c/_SUCCESS", new byte[] {1});
    put(in + "/notes.txt", new byte[] {1});
    Command.run(Rest.properties(), "load", name, in + "/*/*", "--sample-size", "1kb").lines();
    assertThat(
            Command.run(Rest.properties(), "load", name, in + "/c", in + "/a b/1%20[x].csv").err())
        .contains("2 of the 2 files");
    Rows.assertSame(Rows.read(table()), Loads.namedRows(0, 120_010));

    Command.run(Rest.properties(), "load", folder.toString(), table().location() + "/data").lines();
    Rows.assertSame(Rows.read(Tables.load(folder)), Loads.namedRows(0, 120_010));
  }

  @Test
  void eachSmallObjectIsFetchedOnce() throws IOException {
    String in = S3.newFolder("s3");
    for (int file = 0; file < 40; file++) {
      put(in + "/" + file + ".csv", ("id,name\n" + Loads.named(file, file + 1)).getBytes(UTF_8));
    }
    try (Proxy proxy = new Proxy(S3.ENDPOINT)) {
      for (int run = 0; run < 2; run++) {
        Command.run(S3.properties(proxy.uri()), "load", folder.toString(), in).lines();
        assertThat(proxy.seen(it -> it.method().equals("GET") && it.target().endsWith(".csv")))
            .hasSize(40);
      }
    }
    Rows.assertSame(Rows.read(Tables.load(folder)), Loads.namedRows(0, 40));
  }

  @Test
  void aLostReplyDoublesNothing() {
    Loads loads = new Loads(folder);
    try (Proxy proxy = new Proxy(Rest.ENDPOINT)) {
      AtomicInteger lost = new AtomicInteger();
      proxy.follow(
          (request, server) -> {
            Reply reply = server.apply(request);
            return request.isCommit() && lost.incrementAndGet() > 0
                ? new Reply(502, Map.of(), "")
                : reply;
          });
      for (int i = 0; i < 2; i++) {
        String file = loads.file("f" + i, "id,name\n" + Loads.named(5 * i, 5 * i + 5));
        Command.run(Rest.properties(proxy.uri(), S3.ENDPOINT), "load", name, file).lines();
      }
      assertThat(lost).hasValue(2);
    }
    Rows.assertSame(Rows.read(table()), Loads.namedRows(0, 10));
  }

  @Test
  void aCopyCrossesCatalogs() {
    Upserts source = new Upserts(folder.resolve("db/t"), Upserts.BY_PART, 3);
    List<String> words =
        new ArrayList<>(List.of("--warehouse", folder.toString(), "copy", "db.t", name));
    Rest.properties()
        .forEach((key, value) -> words.addAll(List.of("--to-conf", key + "=" + value)));
    for (int round = 0; round < 3; round++) {
      source.commit(2).deleteSome();
      Command.run(words.toArray(String[]::new)).lines();
      Rows.assertSame(Rows.read(table()), source.expected());
      Command.run(Rest.properties(), "copy", name, "db.back", "--to-warehouse", folder.toString())
          .lines();
      Rows.assertSame(Rows.read(Tables.load(folder.resolve("db/back"))), source.expected());
    }
  }
}
