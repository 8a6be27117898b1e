package dev.frazil.spark;

import dev.frazil.bridge.Procedure;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.ProcedureCatalog;
import org.apache.spark.sql.connector.catalog.procedures.BoundProcedure;
import org.apache.spark.sql.connector.catalog.procedures.ProcedureParameter;
import org.apache.spark.sql.connector.catalog.procedures.UnboundProcedure;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.types.StructType;

/** Gives a catalog its procedures. */
abstract class ProcedureHost extends PathTables implements ProcedureCatalog {

  @Override
  public Identifier[] listProcedures(String[] namespace) {
    return Stream.of(Procedure.values())
        .filter(procedure -> SparkProcedure.isSystem(namespace))
        .map(procedure -> Identifier.of(namespace, procedure.label()))
        .toArray(Identifier[]::new);
  }

  @Override
  public UnboundProcedure loadProcedure(Identifier identifier) {
    return new Callable(SparkProcedure.named(identifier, (FrazilCatalog) this));
  }

  private record Callable(SparkProcedure inner) implements UnboundProcedure, BoundProcedure {
    @Override
    public String name() {
      return inner.procedure().label();
    }

    @Override
    public String description() {
      return "Frazil's " + name();
    }

    @Override
    public BoundProcedure bind(StructType input) {
      return this;
    }

    @Override
    public boolean isDeterministic() {
      return false;
    }

    @Override
    public ProcedureParameter[] parameters() {
      return Stream.of(inner.parameters().fields())
          .map(
              p -> {
                var parameter = ProcedureParameter.in(p.name(), p.dataType());
                return (p.nullable() ? parameter.defaultValue("NULL") : parameter).build();
              })
          .toArray(ProcedureParameter[]::new);
    }

    @Override
    public Iterator<Scan> call(InternalRow row) {
      return List.<Scan>of(inner.call(row)).iterator();
    }
  }
}
