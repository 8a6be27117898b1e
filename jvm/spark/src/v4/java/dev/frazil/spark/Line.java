package dev.frazil.spark;

import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.CurrentOrigin;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableSummary;
import scala.Option;
import scala.jdk.javaapi.CollectionConverters;

/** Internal: what differs between the lines of Spark and their Scala. */
public final class Line {
  /** Whether a row that a command copies reaches the writer with its metadata columns. */
  public static final boolean COPIES_METADATA = true;

  /** What lets a statement {@code WITH SCHEMA EVOLUTION} change a table, if there are such. */
  static final Optional<TableCapability> SCHEMA_EVOLUTION =
      Optional.of(TableCapability.AUTOMATIC_SCHEMA_EVOLUTION);

  /** What every table reports to this line. */
  static final Map<String, String> TABLE_PROPERTIES =
      Map.of(TableCatalog.PROP_TABLE_TYPE, TableSummary.EXTERNAL_TABLE_TYPE);

  private Line() {}

  /** Adds the rules that only this line needs. */
  static void register(SparkSessionExtensions extensions) {
    extensions.injectHintResolutionRule(session -> new EarlyLabels());
    extensions.injectPostHocResolutionRule(session -> new MergeSources());
  }

  /** Has the cached plans that contain this one computed again at their next use. */
  static void recache(LogicalPlan plan) {
    SparkSession spark = SparkSession.active();
    spark.sharedState().cacheManager().recacheByPlan(spark, plan);
  }

  /** Drops the cached plans that contain this one. */
  static void uncache(LogicalPlan plan) {
    SparkSession spark = SparkSession.active();
    spark.sharedState().cacheManager().uncacheQuery(spark, plan, true, false);
  }

  static ParseException parseException(
      String errorClass, scala.collection.immutable.Map<String, String> parameters) {
    return new ParseException(Option.empty(), CurrentOrigin.get(), errorClass, parameters);
  }

  public static <T> List<T> toJava(scala.collection.Seq<T> values) {
    return CollectionConverters.asJava(values);
  }

  public static <T> scala.collection.immutable.List<T> toScala(List<T> values) {
    return CollectionConverters.asScala(values).toList();
  }

  /** An iterator that came from Scala is unwrapped. */
  public static <T> scala.collection.Iterator<T> toScala(Iterator<T> values) {
    return CollectionConverters.asScala(values);
  }

  static <K, V> Map<K, V> toJava(scala.collection.Map<K, V> entries) {
    return CollectionConverters.asJava(entries);
  }
}
