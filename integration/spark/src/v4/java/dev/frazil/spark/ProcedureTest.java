package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Procedure;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.ProcedureCatalog;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The procedures as Spark 4 sees them. */
class ProcedureTest {
  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "CONVERT_EQUALITY_DELETES")
  @Tag(Official.IN_PROCESS)
  void theParametersAreTheOfficialOnes(Procedure procedure) {
    Function<String, List<String>> parameters =
        name ->
            Stream.of(
                    ((ProcedureCatalog) SPARK.sessionState().catalogManager().catalog(name))
                        .loadProcedure(Identifier.of(new String[] {"system"}, procedure.label()))
                        .bind(new StructType())
                        .parameters())
                .map(p -> p.name() + " " + p.dataType().simpleString())
                .toList();
    assertThat(parameters.apply("frazil")).isEqualTo(parameters.apply("default_iceberg"));
  }
}
