package dev.frazil.chaos;

import java.io.IOException;
import java.io.Reader;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;

/**
 * What a job is told, in a file.
 *
 * @param keys as {@link Change#at} takes them
 * @param rate changes a second
 */
record JobSettings(
    String table, long keys, int rate, Map<String, String> catalog, Map<String, String> options) {

  boolean isPartial() {
    return options.containsKey("upsert-merge");
  }

  Path save(Path folder) throws IOException {
    Properties all = new Properties();
    all.putAll(Map.of("table", table, "keys", Long.toString(keys), "rate", Integer.toString(rate)));
    catalog.forEach((key, value) -> all.put("catalog." + key, value));
    options.forEach((key, value) -> all.put("option." + key, value));
    Path file = Files.createTempFile(folder, "job", ".properties");
    try (Writer writer = Files.newBufferedWriter(file)) {
      all.store(writer, null);
    }
    return file;
  }

  static JobSettings load(String file) throws IOException {
    Properties all = new Properties();
    try (Reader reader = Files.newBufferedReader(Path.of(file))) {
      all.load(reader);
    }
    return new JobSettings(
        all.getProperty("table"),
        Long.parseLong(all.getProperty("keys")),
        Integer.parseInt(all.getProperty("rate")),
        under(all, "catalog."),
        under(all, "option."));
  }

  private static Map<String, String> under(Properties all, String prefix) {
    Map<String, String> found = new HashMap<>();
    all.stringPropertyNames().stream()
        .filter(name -> name.startsWith(prefix))
        .forEach(name -> found.put(name.substring(prefix.length()), all.getProperty(name)));
    return found;
  }
}
