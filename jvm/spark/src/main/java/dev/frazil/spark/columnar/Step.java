package dev.frazil.spark.columnar;

import dev.frazil.bridge.WritePlan;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;

/**
 * What one of the operators before a write does.
 *
 * @param columns the write's input
 * @param tasks the number of tasks after the shuffle, for {@link Kind#PACK}
 */
record Step(Kind kind, WritePlan plan, List<Attribute> columns, List<Attribute> output, int tasks)
    implements Serializable {
  enum Kind {
    /** Passes batches to the writer. */
    BATCHES("FrazilBatches"),
    /** Turns batches or rows into {@link Packs}. */
    PACK("FrazilPack"),
    /** Passes packs to the writer. */
    UNPACK("FrazilUnpack");

    /** What a query's plan calls it. */
    final String title;

    Kind(String title) {
      this.title = title;
    }
  }
}
