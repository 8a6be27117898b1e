package dev.frazil.bench;

import java.util.Arrays;
import java.util.Locale;
import java.util.regex.Pattern;

/** The parts of a job with Frazil. A stack belongs to the first that any of its frames matches. */
enum Stage {
  COMPILER_AND_COLLECTOR("CompileBroker::|GangWorker::|VMThread::|ConcurrentGCThread::"),
  COMMIT("frazil_core::(commit|catalog|scan)::"),
  COMPRESSION("frazil_core::encode::compress::|parquet::compression::|ZSTD_|HUF_"),
  STORAGE("frazil_core::storage::|object_store::|tokio::"),
  ENCODING("frazil_core::(encode|decode)::"),
  DELETES("frazil_core::read::deletes::"),
  PARTITIONING_AND_KEYS(
      "frazil_core::(partition|write::stage)::|dev/frazil/[a-z/]+/(Row|Partition)Hash"),
  ROW_CONVERSION("frazil_core::|frazil::|dev/frazil/(bridge|flink/row|spark/row)/"),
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
