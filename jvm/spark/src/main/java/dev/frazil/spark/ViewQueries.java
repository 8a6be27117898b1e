package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.ViewDefinition;
import dev.frazil.spark.row.SparkTypes;
import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.AliasIdentifier;
import org.apache.spark.sql.catalyst.TableIdentifier;
import org.apache.spark.sql.catalyst.analysis.AnalysisContext;
import org.apache.spark.sql.catalyst.analysis.Analyzer;
import org.apache.spark.sql.catalyst.analysis.UnresolvedRelation;
import org.apache.spark.sql.catalyst.catalog.CatalogStorageFormat;
import org.apache.spark.sql.catalyst.catalog.CatalogTable;
import org.apache.spark.sql.catalyst.catalog.CatalogTableType;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.expressions.UpCast;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.runtime.AbstractPartialFunction;

/**
 * Replaces the name of an Iceberg view by its query. Spark has looked for a table of that name
 * before.
 */
final class ViewQueries extends Rule<LogicalPlan> {
  static final String DIALECT = "spark";

  /** The views whose queries this thread is resolving, outermost first. */
  private static final ThreadLocal<List<FullName>> OPEN = ThreadLocal.withInitial(ArrayList::new);

  /** The place of the properties among the arguments of a {@link CatalogTable}. */
  private static final int PROPERTIES = 11;

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.resolveOperatorsUp(
        new AbstractPartialFunction<LogicalPlan, LogicalPlan>() {
          @Override
          public boolean isDefinedAt(LogicalPlan node) {
            return node instanceof UnresolvedRelation relation && !relation.isStreaming();
          }

          @Override
          public LogicalPlan apply(LogicalPlan node) {
            FullName name =
                complete(Line.toJava(((UnresolvedRelation) node).multipartIdentifier()));
            return name.ours() == null
                ? node
                : name.handle().loadView(DIALECT).map(view -> expand(name, view)).orElse(node);
          }
        });
  }

  /** Inside a view, a name is completed from that view's catalog and namespace. */
  private static FullName complete(List<String> parts) {
    List<String> current = Line.toJava(AnalysisContext.get().catalogAndNamespace());
    return current.isEmpty()
        ? FullName.of(parts)
        : FullName.of(parts, current.get(0), current.stream().skip(1).toArray(String[]::new));
  }

  /**
   * The query's columns in the view's order. Those of a {@code SELECT *} move when a table's do, so
   * they are found by the names that they had, as long as each of those names one.
   */
  private static List<Attribute> sources(ViewDefinition view, List<Attribute> output) {
    List<Attribute> found = new ArrayList<>();
    String names = view.properties().getOrDefault(ViewStatement.QUERY_COLUMNS, "");
    for (String name : names.split(",", -1)) {
      List<Attribute> named = output.stream().filter(own -> own.name().equals(name)).toList();
      if (named.size() != 1) {
        return output;
      }
      found.add(named.get(0));
    }
    // An engine that does not know the names' property may have replaced the query since.
    boolean areCurrent =
        ViewStatement.hash(view.sql()).equals(view.properties().get(ViewStatement.QUERY_HASH));
    return areCurrent && found.size() == view.columns().size() ? found : output;
  }

  private static LogicalPlan expand(FullName name, ViewDefinition view) {
    LogicalPlan query = resolve(name, view);
    List<Attribute> output = sources(view, Line.toJava(query.output()));
    if (output.size() < view.columns().size()) {
      throw new FrazilException.InvalidArgument(
          "The view %s has %d columns, and its query now has only %d; replace the view"
              .formatted(name, view.columns().size(), output.size()));
    }
    var none = Line.toScala(List.<String>of());
    List<NamedExpression> columns = new ArrayList<>();
    for (StructField column : SparkTypes.struct(view.columns()).fields()) {
      UpCast value = new UpCast(output.get(columns.size()), column.dataType(), none);
      columns.add(
          new Alias(
              value,
              column.name(),
              NamedExpression.newExprId(),
              none,
              Option.apply(column.metadata()),
              none));
    }
    var qualifier = Line.toScala(name.parts().subList(0, name.parts().size() - 1));
    return new SubqueryAlias(
        new AliasIdentifier(name.identifier().name(), qualifier),
        new Project(Line.toScala(columns), query));
  }

  /**
   * Analyzes a view's query as Spark does for its own views, so that the session's current
   * namespace and temporary objects play no part.
   */
  static LogicalPlan resolve(FullName name, ViewDefinition view) {
    var session = SparkSession.active().sessionState();
    LogicalPlan parsed;
    try {
      parsed = session.sqlParser().parseQuery(view.sql());
    } catch (ParseException e) {
      throw new FrazilException.InvalidArgument(
          "Spark cannot parse the view %s, which is in the dialect %s: %s"
              .formatted(name, view.dialect(), e.getMessage()));
    }
    Analyzer analyzer = session.analyzer();
    return inside(
        name,
        () ->
            AnalysisContext.withAnalysisContext(
                context(name, view),
                () -> {
                  // The public methods would start a new context.
                  LogicalPlan resolved =
                      analyzer.org$apache$spark$sql$catalyst$analysis$Analyzer$$executeSameContext(
                          parsed);
                  analyzer.checkAnalysis(resolved);
                  return resolved;
                }));
  }

  private static LogicalPlan inside(FullName name, Supplier<LogicalPlan> work) {
    List<FullName> open = OPEN.get();
    if (open.contains(name)) {
      throw new FrazilException.InvalidArgument(
          "The view %s refers to itself, through %s".formatted(name, open));
    }
    open.add(name);
    try {
      return work.get();
    } finally {
      open.remove(open.size() - 1);
    }
  }

  /**
   * Spark takes a view's context from a description of this class, whose constructor differs
   * between its lines.
   */
  private static CatalogTable context(FullName name, ViewDefinition view) {
    try {
      Constructor<?> constructor =
          Arrays.stream(CatalogTable.class.getConstructors())
              .max(Comparator.comparingInt(Constructor::getParameterCount))
              .orElseThrow();
      List<Object> arguments =
          new ArrayList<>(
              List.of(
                  new TableIdentifier(name.identifier().name()),
                  CatalogTableType.VIEW(),
                  CatalogStorageFormat.empty(),
                  new StructType()));
      while (arguments.size() < constructor.getParameterCount()) {
        arguments.add(
            CatalogTable.class.getMethod("apply$default$" + (arguments.size() + 1)).invoke(null));
      }
      arguments.set(
          PROPERTIES,
          CatalogTable.catalogAndNamespaceToProps(
              Objects.requireNonNullElse(view.defaultCatalog(), name.catalog()),
              Line.toScala(view.defaultNamespace())));
      return (CatalogTable) constructor.newInstance(arguments.toArray());
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Frazil's views do not fit this Spark", e);
    }
  }
}
