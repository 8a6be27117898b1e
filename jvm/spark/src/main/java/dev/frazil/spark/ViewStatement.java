package dev.frazil.spark;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.ViewDefinition;
import dev.frazil.spark.row.SparkTypes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.TableIdentifier;
import org.apache.spark.sql.catalyst.plans.logical.AlterViewAs;
import org.apache.spark.sql.catalyst.plans.logical.CreateView;
import org.apache.spark.sql.catalyst.plans.logical.DropView;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.RenameTable;
import org.apache.spark.sql.catalyst.plans.logical.SetViewProperties;
import org.apache.spark.sql.catalyst.plans.logical.ShowViews;
import org.apache.spark.sql.catalyst.plans.logical.UnsetViewProperties;
import org.apache.spark.sql.catalyst.plans.logical.View;
import org.apache.spark.sql.execution.command.ExternalCommandExecutor;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.Tuple2;

/**
 * A statement that changes an Iceberg view. It is taken over as soon as it is parsed, since Spark's
 * analyzer refuses views outside the session catalog.
 */
record ViewStatement(FullName name, TableHandle view) {
  static final String QUERY_COLUMNS = "spark.query-column-names";

  /** Says which query the {@link #QUERY_COLUMNS} belong to. */
  static final String QUERY_HASH = "frazil.query-hash";

  /** What Spark shows among a view's properties, and users cannot change. */
  static final Set<String> RESERVED =
      Set.of("provider", "location", "format-version", QUERY_COLUMNS, QUERY_HASH);

  private static final Set<String> CHANGES =
      Set.of("CreateView", "DropView", "AlterViewAs", "SetViewProperties", "UnsetViewProperties");

  static String hash(String sql) {
    return Integer.toHexString(sql.hashCode());
  }

  /** Leaves any plan that is not about a view of ours as it is. */
  static LogicalPlan rewrite(LogicalPlan plan) {
    if (plan instanceof ShowViews show) {
      return ViewReports.list(show);
    }
    boolean isChange =
        CHANGES.contains(plan.nodeName())
            || (plan instanceof RenameTable rename && rename.isView());
    if (!(isChange || ViewReports.STATEMENTS.contains(plan.nodeName()))
        || !(plan.productElement(0) instanceof LogicalPlan named)
        || !named.nodeName().startsWith("Unresolved")
        || !(named.productElement(0) instanceof scala.collection.Seq)) {
      return plan;
    }
    List<String> parts = OfficialPlans.list(named.productElement(0), String.class);
    FullName name = FullName.of(parts);
    if (name.ours() == null
        || (!(plan instanceof CreateView)
            && SourceTable.catalog().isTempView(Line.toScala(parts)))) {
      return plan;
    }
    TableHandle view = name.handle();
    if (!isChange) {
      return view.exists()
          ? plan
          : view.loadView(ViewQueries.DIALECT)
              .map(found -> ViewReports.of(plan, name, found))
              .orElse(plan);
    }
    if (name.ours() instanceof FrazilSessionCatalog
        && view.loadView(ViewQueries.DIALECT).isEmpty()
        && !(plan instanceof CreateView && isFreeForIceberg(name))) {
      return plan;
    }
    return new ExternalCommandExecutor(
        (command, options) -> {
          new ViewStatement(name, view).run(plan);
          return new String[0];
        },
        plan.nodeName() + " " + name,
        new scala.collection.immutable.HashMap<>());
  }

  /** In the session catalog, a new view is Spark's own unless this holds. */
  private static boolean isFreeForIceberg(FullName name) {
    String[] namespace = name.identifier().namespace();
    return namespace.length == 1
        && name.ours().catalog().holdsViews()
        && name.ours().catalog().loadNamespace(List.of(namespace)).isPresent()
        && !SourceTable.catalog()
            .tableExists(new TableIdentifier(name.identifier().name(), Option.apply(namespace[0])));
  }

  private void run(LogicalPlan plan) {
    if (plan instanceof CreateView create) {
      create(create);
    } else if (plan instanceof DropView drop) {
      if (!view.dropView() && !drop.ifExists()) {
        throw missing();
      }
    } else if (plan instanceof AlterViewAs alter) {
      load();
      view.createView(define(alter.originalText(), List.of(), new HashMap<>()), true);
    } else if (plan instanceof SetViewProperties set) {
      alter(Line.toJava(set.properties()));
    } else if (plan instanceof UnsetViewProperties unset) {
      Map<String, String> changes = new HashMap<>();
      Map<String, String> stored = load().properties();
      for (String key : Line.toJava(unset.propertyKeys())) {
        if (!unset.ifExists() && !stored.containsKey(key) && !RESERVED.contains(key)) {
          throw new FrazilException.InvalidArgument(
              "The view %s has no property `%s`".formatted(name, key));
        }
        changes.put(key, null);
      }
      alter(changes);
    } else {
      rename(Line.toJava(((RenameTable) plan).newName()));
    }
  }

  private FrazilException missing() {
    return new FrazilException.NoSuchTable("The view " + name + " cannot be found");
  }

  private ViewDefinition load() {
    return view.loadView(ViewQueries.DIALECT).orElseThrow(this::missing);
  }

  private void alter(Map<String, String> changes) {
    Optional<String> reserved = changes.keySet().stream().filter(RESERVED::contains).findAny();
    if (reserved.isPresent()) {
      throw new FrazilException.InvalidArgument(
          "The property `" + reserved.get() + "` of a view is reserved");
    }
    view.alterView(changes);
  }

  private void rename(List<String> parts) {
    FullName to = FullName.of(parts);
    if (!to.catalog().equals(name.catalog())) {
      // A name with no catalog cannot mean the session's current one, so it means the view's.
      to = FullName.of(parts, name.catalog(), name.identifier().namespace());
    }
    if (!to.catalog().equals(name.catalog())) {
      throw new FrazilException.InvalidArgument(
          "The view %s cannot move to the catalog %s".formatted(name, to.catalog()));
    }
    view.renameView(List.of(to.identifier().namespace()), to.identifier().name());
  }

  private void create(CreateView create) {
    // Only Spark 4 has these arguments, so they are known by their places and their names.
    List<Object> arguments =
        IntStream.range(0, create.productArity()).mapToObj(create::productElement).toList();
    if ((arguments.get(3) instanceof Option<?> collation && collation.isDefined())
        || arguments.stream()
            .anyMatch(argument -> argument.getClass().getName().endsWith("Evolution$"))) {
      throw new FrazilException.Unsupported(
          "An Iceberg view has no DEFAULT COLLATION, and its schema does not evolve");
    }
    Map<String, String> properties = new HashMap<>(Line.toJava(create.properties()));
    create.comment().foreach(comment -> properties.put("comment", comment));
    try {
      view.createView(
          define(
              create.originalText().get(), Line.toJava(create.userSpecifiedColumns()), properties),
          create.replace());
    } catch (FrazilException.AlreadyExists e) {
      if (!create.allowExisting()) {
        throw e;
      }
    }
  }

  /** {@code aliases} has a name and a comment for each of the query's columns, or is empty. */
  private ViewDefinition define(
      String sql, List<Tuple2<String, Option<String>>> aliases, Map<String, String> properties) {
    SparkSession spark = SparkSession.active();
    LogicalPlan query = spark.sql(sql).queryExecution().analyzed();
    refuseTemporaryViews(query);
    StructType schema = query.schema();
    SparkTypes.refuseCollations(schema, "");
    if (!aliases.isEmpty() && aliases.size() != schema.size()) {
      throw new FrazilException.InvalidArgument(
          "The view %s names %d columns, and its query has %d"
              .formatted(name, aliases.size(), schema.size()));
    }
    List<Field> columns = new ArrayList<>(SparkTypes.fields(schema));
    for (int at = 0; at < aliases.size(); at++) {
      Field own = columns.get(at);
      columns.set(
          at,
          new Field(
              aliases.get(at)._1(),
              own.type(),
              own.nullable(),
              aliases.get(at)._2().getOrElse(own::doc)));
    }
    String location = properties.remove("location");
    properties.remove("provider");
    properties.put(QUERY_COLUMNS, String.join(",", schema.fieldNames()));
    properties.put(QUERY_HASH, hash(sql));
    ViewReports.ENGINE_KEYS.forEach(key -> properties.put(key, "Spark " + spark.version()));
    var catalogs = spark.sessionState().catalogManager();
    String current = catalogs.currentCatalog().name();
    ViewDefinition definition =
        new ViewDefinition(
            columns,
            sql,
            ViewQueries.DIALECT,
            current.equals(name.catalog()) ? null : current,
            List.of(catalogs.currentNamespace()),
            properties,
            location);
    // This fails for a cycle, and for a temporary function or variable.
    ViewQueries.resolve(name, definition);
    return definition;
  }

  private void refuseTemporaryViews(LogicalPlan plan) {
    if (plan instanceof View inner && inner.isTempView()) {
      throw new FrazilException.InvalidArgument(
          "The view %s cannot refer to the temporary view %s"
              .formatted(name, inner.desc().identifier()));
    }
    Line.toJava(plan.children()).forEach(this::refuseTemporaryViews);
    Line.toJava(plan.subqueries()).forEach(this::refuseTemporaryViews);
  }
}
