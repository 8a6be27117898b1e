package dev.frazil.flink.procedure;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Maintenance;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.procedure.ProcedureContext;
import org.apache.flink.types.Row;

/**
 * What all procedures do with their arguments. Flink passes only literals, so a list is a string
 * with commas, and a map is {@code key=value,key=value}.
 */
public abstract class TableProcedure implements org.apache.flink.table.procedures.Procedure {
  private final Procedure procedure;
  private final Function<String, TableHandle> tables;

  TableProcedure(Procedure procedure, Function<String, TableHandle> tables) {
    this.procedure = procedure;
    this.tables = tables;
  }

  /** Takes the arguments in the order of {@link Procedure#parameters}. */
  final Row[] run(ProcedureContext context, String table, Object... values) {
    if (table == null) {
      throw new FrazilException.InvalidArgument("`table` cannot be null");
    }
    Map<String, Object> arguments = new HashMap<>();
    for (Procedure.Parameter parameter : procedure.parameters()) {
      Object value = values[arguments.size()];
      arguments.put(parameter.name(), value == null ? null : argument(parameter, value));
    }
    StreamExecutionEnvironment env = context.getExecutionEnvironment();
    FlinkWorkers workers = new FlinkWorkers(env, procedure.label() + " " + table);
    return Maintenance.call(
            tables.apply(table), procedure, arguments, Math.max(1, env.getParallelism()), workers)
        .stream()
        .map(row -> Row.of(row.toArray()))
        .toArray(Row[]::new);
  }

  private static Object argument(Procedure.Parameter parameter, Object value) {
    return switch (parameter.form()) {
      case BOOLEAN, INT, LONG, STRING -> value;
      case TIME -> ((Instant) value).toEpochMilli();
      case STRINGS -> items(value);
      case LONGS -> items(value).stream().map(item -> number(parameter, item)).toList();
      case MAP -> {
        Map<String, String> map = new HashMap<>();
        for (String item : items(value)) {
          String[] pair = item.split("=", 2);
          if (pair.length < 2) {
            throw new FrazilException.InvalidArgument(
                "`%s` takes key=value,key=value, not '%s'".formatted(parameter.name(), item));
          }
          map.put(pair[0].strip(), pair[1].strip());
        }
        yield map;
      }
    };
  }

  private static long number(Procedure.Parameter parameter, String text) {
    try {
      return Long.parseLong(text);
    } catch (NumberFormatException e) {
      throw new FrazilException.InvalidArgument(
          "`%s` takes numbers, not '%s'".formatted(parameter.name(), text));
    }
  }

  private static List<String> items(Object list) {
    return Arrays.stream(((String) list).split(",", -1))
        .map(String::strip)
        .filter(item -> !item.isEmpty())
        .toList();
  }
}
