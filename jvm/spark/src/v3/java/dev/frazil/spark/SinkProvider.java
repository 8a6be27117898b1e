package dev.frazil.spark;

import java.util.List;
import java.util.Map;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap;
import org.apache.spark.sql.execution.streaming.Sink;
import org.apache.spark.sql.sources.StreamSinkProvider;
import org.apache.spark.sql.streaming.OutputMode;
import scala.collection.Seq;

/** Spark's older interface for streaming sinks, in the collections of this line's Scala. */
abstract class SinkProvider implements StreamSinkProvider {
  abstract Sink sink(Map<String, String> options, List<String> partitionColumns, OutputMode mode);

  @Override
  public Sink createSink(
      SQLContext context,
      scala.collection.immutable.Map<String, String> parameters,
      Seq<String> partitionColumns,
      OutputMode mode) {
    // Some options hold a table's or a column's name, whose case matters.
    var options =
        parameters instanceof CaseInsensitiveMap<String> all ? all.originalMap() : parameters;
    return sink(Line.toJava(options), Line.toJava(partitionColumns), mode);
  }
}
