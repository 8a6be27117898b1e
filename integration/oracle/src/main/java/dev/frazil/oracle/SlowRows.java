package dev.frazil.oracle;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.ArgumentsProvider;
import org.junit.jupiter.params.provider.ArgumentsSource;
import org.junit.jupiter.params.support.ParameterDeclarations;

/** More rows for a parameterized test, which run only with the tests tagged {@code slow}. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@ArgumentsSource(SlowRows.Provider.class)
public @interface SlowRows {
  /** Whether this run has the slow tests, as {@code make test-all} does. */
  boolean ARE_INCLUDED = Boolean.getBoolean("frazil.test.slow");

  /** Each row's values, with a comma and a space between them. */
  String[] value();

  /** Hands the rows to JUnit, which converts each value to its parameter's type. */
  final class Provider implements ArgumentsProvider {
    @Override
    public Stream<Arguments> provideArguments(
        ParameterDeclarations parameters, ExtensionContext context) {
      return Stream.of(context.getRequiredTestMethod().getAnnotation(SlowRows.class).value())
          .filter(row -> ARE_INCLUDED)
          .map(row -> Arguments.of((Object[]) row.split(", ")));
    }
  }
}
