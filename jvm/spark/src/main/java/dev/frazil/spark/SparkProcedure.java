package dev.frazil.spark;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Maintenance;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import dev.frazil.spark.write.JobCommit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.read.LocalScan;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.apache.spark.util.Utils;

/**
 * A procedure in {@code CALL}, whose tasks run as Spark jobs.
 *
 * @param catalog the one in which it is called
 */
record SparkProcedure(Procedure procedure, FrazilCatalog catalog) {
  static boolean isSystem(String[] namespace) {
    return namespace.length == 1 && namespace[0].equalsIgnoreCase("system");
  }

  static SparkProcedure named(Identifier identifier, FrazilCatalog catalog) {
    return Procedure.named(identifier.name())
        .filter(procedure -> isSystem(identifier.namespace()))
        .map(procedure -> new SparkProcedure(procedure, catalog))
        .orElseThrow(
            () ->
                new FrazilException.Unsupported(
                    "A Frazil catalog has no procedure %s; it has %s"
                        .formatted(
                            identifier,
                            Stream.of(Procedure.values())
                                .map(known -> "system." + known.label())
                                .toList())));
  }

  /** Only the first, the table, is required. */
  StructType parameters() {
    StructType all = new StructType().add(procedure.firstParameter(), DataTypes.StringType, false);
    for (Procedure.Parameter parameter : procedure.parameters()) {
      all = all.add(parameter.name(), type(parameter.form()));
    }
    return all;
  }

  private static DataType type(Procedure.Form form) {
    return switch (form) {
      case BOOLEAN -> DataTypes.BooleanType;
      case INT -> DataTypes.IntegerType;
      case LONG -> DataTypes.LongType;
      case STRING -> DataTypes.StringType;
      case TIME -> DataTypes.TimestampType;
      case STRINGS -> DataTypes.createArrayType(DataTypes.StringType);
      case LONGS -> DataTypes.createArrayType(DataTypes.LongType);
      case MAP -> DataTypes.createMapType(DataTypes.StringType, DataTypes.StringType);
    };
  }

  private static Object argument(InternalRow row, int at, Procedure.Parameter parameter) {
    if (row.isNullAt(at)) {
      return null;
    }
    return switch (parameter.form()) {
      case BOOLEAN, INT, LONG -> row.get(at, type(parameter.form()));
      case STRING -> row.getString(at);
      case TIME -> Math.floorDiv(row.getLong(at), 1000);
      case STRINGS -> elements(row.getArray(at), DataTypes.StringType, parameter);
      case LONGS -> elements(row.getArray(at), DataTypes.LongType, parameter);
      case MAP -> {
        List<Object> keys = elements(row.getMap(at).keyArray(), DataTypes.StringType, parameter);
        List<Object> values =
            elements(row.getMap(at).valueArray(), DataTypes.StringType, parameter);
        Map<Object, Object> map = new HashMap<>();
        IntStream.range(0, keys.size()).forEach(i -> map.put(keys.get(i), values.get(i)));
        yield map;
      }
    };
  }

  private static List<Object> elements(
      ArrayData array, DataType type, Procedure.Parameter parameter) {
    List<Object> elements = new ArrayList<>();
    for (int i = 0; i < array.numElements(); i++) {
      if (array.isNullAt(i)) {
        throw new FrazilException.InvalidArgument("`" + parameter.name() + "` holds a null");
      }
      Object element = array.get(i, type);
      elements.add(element instanceof UTF8String ? element.toString() : element);
    }
    return elements;
  }

  LocalScan call(InternalRow row) {
    if (row.isNullAt(0) || row.getString(0).isEmpty()) {
      throw new FrazilException.InvalidArgument(
          "`" + procedure.firstParameter() + "` cannot be null or empty");
    }
    Map<String, Object> arguments = new HashMap<>();
    for (Procedure.Parameter parameter : procedure.parameters()) {
      arguments.put(parameter.name(), argument(row, arguments.size() + 1, parameter));
    }
    String name = row.getString(0);
    return new Result(
        procedure,
        switch (procedure) {
          case ADD_FILES -> Imports.addFiles(catalog.tableNamed(name), arguments);
          case SNAPSHOT -> Imports.snapshot(name, arguments);
          case MIGRATE -> Imports.migrate(name, arguments);
          case CREATE_CHANGELOG_VIEW -> ChangelogView.create(catalog.partsOf(name), arguments);
          default -> run(procedure, catalog.tableNamed(name), arguments);
        });
  }

  /** Has the core run a procedure, after Spark has worked out the arguments that only it can. */
  static List<List<Object>> run(
      Procedure procedure, TableHandle table, Map<String, Object> arguments) {
    SparkSession spark = SparkSession.active();
    if (procedure == Procedure.REMOVE_ORPHAN_FILES) {
      // The official procedure's way to allow an age under a day.
      arguments.put(
          "allow_recent", Boolean.parseBoolean(spark.conf().get("spark.testing", "false")));
    }
    if (arguments.remove("file_list_view") instanceof String view) {
      arguments.put("file_list", SparkArguments.fileList(view));
    }
    if (arguments.get("where") instanceof String condition) {
      arguments.put("filter", SparkArguments.fold(condition, table));
    }
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    List<List<Object>> values =
        Maintenance.call(
            table.withSummary(JobCommit.callersSummary()),
            procedure,
            arguments,
            context.defaultParallelism(),
            new Jobs(context));
    if (!table.isStaged()) {
      Caches.refresh(() -> table);
    }
    return values;
  }

  private record Jobs(JavaSparkContext context) implements Maintenance.Workers {
    @Override
    public List<Bytes> run(List<Maintenance.Task> tasks, int parallelism) {
      boolean isLimited = parallelism < context.defaultParallelism();
      // Spark would serialize the tasks as data, and so perhaps with Kryo, which takes no records.
      List<byte[]> serialized = tasks.stream().map(Utils::serialize).toList();
      return context
          .parallelize(serialized, isLimited ? Math.min(parallelism, tasks.size()) : tasks.size())
          .map(bytes -> Utils.<Maintenance.Task>deserialize(bytes, Jobs.class.getClassLoader()))
          .map(task -> task.run(Utils.getLocalDir(SparkEnv.get().conf())))
          .collect();
    }

    @Override
    public String driverSpillDirectory() {
      return Utils.getLocalDir(SparkEnv.get().conf());
    }
  }

  private record Result(Procedure procedure, List<List<Object>> values) implements LocalScan {
    @Override
    public StructType readSchema() {
      StructType schema = new StructType();
      for (Procedure.Parameter column : procedure.columns()) {
        schema = schema.add(column.name(), type(column.form()), procedure.isNullable(column));
      }
      return schema;
    }

    @Override
    public InternalRow[] rows() {
      return values.stream()
          .map(
              row ->
                  row.stream().map(v -> v instanceof String text ? UTF8String.fromString(text) : v))
          .map(row -> new GenericInternalRow(row.toArray()))
          .toArray(InternalRow[]::new);
    }
  }
}
