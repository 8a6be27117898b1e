package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A text file is UTF-8, or what its byte-order mark or {@code --encoding} says. */
class EncodingTest {
  @TempDir Path folder;
  private Loads loads;

  @BeforeEach
  void open() {
    loads = new Loads(folder);
  }

  @ParameterizedTest
  @CsvSource({"shift_jis, 山田", "gbk, 张伟", "windows-1252, José", "windows-1251, Иван"})
  void anotherEncodingStopsWithTheLineUntilItIsNamed(String encoding, String name) {
    Charset charset = Charset.forName(encoding);
    String json = "{\"id\":1,\"name\":\"a\"}\n{\"id\":2,\"name\":\"%s\"}\n".formatted(name);
    Map<String, String> lines =
        Map.of(
            "id," + name + "\n1,a\n",
            "line 1",
            "id,name\n" + Loads.named(0, 20_000) + "0," + name + "\n",
            "line 20002",
            json,
            "line 2");
    lines.forEach(
        (text, line) ->
            assertThat(loads.refusal(loads.file("a", text.getBytes(charset))))
                .contains(line + ":", "--encoding"));
    loads.load(loads.file("a", json.getBytes(charset)), "--encoding", encoding);
    loads.assertRows(List.of(row(1L, "a"), row(2L, name)));
  }

  @Test
  void utf16NeedsAMarkOrItsName() {
    String file = loads.file("a", "id,name\n1,é\n".getBytes(UTF_16LE));
    assertThat(loads.refusal(file)).contains("line 1", "--encoding");
    loads.load(file, "--encoding", "utf-16le");
    loads.load(loads.file("b", "id,name\n2,é\n".getBytes(UTF_16)), "--encoding", "shift_jis");
    loads.assertRows(List.of(row(1L, "é"), row(2L, "é")));
  }

  @ParameterizedTest
  @ValueSource(strings = {"fail", "skip"})
  void aFileIsNotResumedInAnotherEncoding(String policy) {
    String file = loads.file("a", "id,name\n1,éé\n".getBytes(ISO_8859_1));
    loads.load(file, "--encoding", "windows-1252");
    loads.append("a", "1234,b\n");
    assertThat(loads.refusal(file, "-o", "dirty.policy=" + policy)).contains("--encoding");
    loads.load(file, "--encoding", "windows-1252");
    loads.assertRows(List.of(row(1L, "éé"), row(1234L, "b")));
  }
}
