package dev.frazil.servers;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * An engine as {@code frazil run} finds it.
 *
 * @param section the job's lines for it
 */
public record Installation(String engine, String section, Map<String, String> environment) {

  /**
   * An installation whose one program starts the engine of this JVM's classpath.
   *
   * @param flags those of its JVM
   */
  public static Installation onClasspath(Path home, String engine, String program, String... flags)
      throws IOException {
    List<String> words = new ArrayList<>(List.of(flags));
    ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(
            flag -> flag.matches("(--add-opens|-XX:|-Dfrazil|-Djava.io|-Dio.netty|-Dorg.slf4j).*"))
        .forEach(words::add);
    words.addAll(List.of("-cp", System.getProperty("java.class.path")));
    Path bin = Files.createDirectories(home.resolve("bin"));
    Files.write(bin.resolve("flags"), words.stream().map(word -> '"' + word + '"').toList());
    Files.writeString(
            bin.resolve(program),
            """
        #!/bin/sh
        while [ "$1" != --class ]; do shift; done
        exec "$TEST_JAVA" "@$(dirname "$0")/flags" "$2" "$4"
        """)
        .toFile()
        .setExecutable(true);
    String section =
        "[%s]\nhome = '%s'\njar = '%s'\n".formatted(engine, home, bin.resolve("flags"));
    return new Installation(engine, section, Map.of("TEST_JAVA", Program.inJdk("java")));
  }
}
