package dev.frazil.bench;

import java.util.Arrays;
import java.util.Locale;
import java.util.regex.Pattern;

/** The parts of a job with Frazil. A stack belongs to the first that any of its frames matches. */
enum Stage {
  COMPILER_AND_COLLECTOR("CompileBroker::|GangWorker::|VMThread::|ConcurrentGCThread::"),
  COMMIT("frazil_catalog::|frazil_table::(commit|scan|live_files)::"),
  COMPRESSION("frazil_format::parquet::write::compress::|parquet::compression::|ZSTD_|HUF_"),
  STORAGE("frazil_io::storage::|object_store::|tokio::"),
  ENCODING("frazil_format::parquet::"),
  DELETES("frazil_table::read::deletes::"),
  PARTITIONING_AND_KEYS(
      "frazil_base::partition::|frazil_table::write::stage::|dev/frazil/[a-z/]+/(Row|Partition)Hash"),
  ROW_CONVERSION("frazil_[a-z]+::|frazil::|dev/frazil/(bridge|flink/row|spark/row)/"),
  ENGINE("");

  private final Pattern frames;

  Stage(String frames) {
    this.frames = Pattern.compile(frames);
  }

  static Stage of(String stack) {
    return Arrays.stream(values())
        .filter(stage -> stage.frames.matcher(stack).find())
        .findFirst()
        .orElseThrow();
  }

  String label() {
    return name().toLowerCase(Locale.ROOT).replace('_', ' ');
  }
}
