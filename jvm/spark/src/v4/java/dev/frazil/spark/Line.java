package dev.frazil.spark;

import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.catalyst.trees.CurrentOrigin;
import scala.Option;
import scala.jdk.javaapi.CollectionConverters;

/** Internal: what differs between the lines of Spark and their Scala. */
public final class Line {
  /** Whether a row that a command copies reaches the writer with its metadata columns. */
  public static final boolean COPIES_METADATA = true;

  private Line() {}

  static ParseException parseException(
      String errorClass, scala.collection.immutable.Map<String, String> parameters) {
    return new ParseException(Option.empty(), CurrentOrigin.get(), errorClass, parameters);
  }

  static <T> List<T> toJava(scala.collection.Seq<T> values) {
    return CollectionConverters.asJava(values);
  }

  static <K, V> Map<K, V> toJava(scala.collection.Map<K, V> entries) {
    return CollectionConverters.asJava(entries);
  }
}
