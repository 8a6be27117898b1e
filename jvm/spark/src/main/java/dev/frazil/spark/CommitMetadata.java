package dev.frazil.spark;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;

/** Adds entries to the summaries of the snapshots that a thread's statements commit. */
public final class CommitMetadata {
  private static final String PREFIX = "snapshot-property.";
  private static final ThreadLocal<Map<String, String>> PROPERTIES =
      ThreadLocal.withInitial(Map::of);

  private CommitMetadata() {}

  /**
   * Runs {@code statements}, and gives each of their snapshots these entries.
   *
   * @param failure the checked exception that {@code statements} may throw
   */
  public static <R, E extends Exception> R withCommitProperties(
      Map<String, String> properties, Callable<R> statements, Class<E> failure) throws E {
    Map<String, String> outer = PROPERTIES.get();
    Map<String, String> entries = new HashMap<>();
    properties.forEach(
        (key, value) ->
            entries.put(key.startsWith(PREFIX) ? key.substring(PREFIX.length()) : key, value));
    PROPERTIES.set(entries);
    try {
      return statements.call();
    } catch (RuntimeException e) {
      throw e;
    } catch (Exception e) {
      if (failure.isInstance(e)) {
        throw failure.cast(e);
      }
      throw new IllegalStateException(e);
    } finally {
      PROPERTIES.set(outer);
    }
  }

  /** The calling thread's entries, with those given to the official class of this name. */
  public static Map<String, String> commitProperties() {
    Map<String, String> entries = new HashMap<>();
    OfficialClasses.find("CommitMetadata")
        .ifPresent(
            official -> {
              try {
                ((Map<?, ?>) official.getMethod("commitProperties").invoke(null))
                    .forEach((key, value) -> entries.put((String) key, (String) value));
              } catch (ReflectiveOperationException e) {
                throw new LinkageError("Cannot ask " + official.getName(), e);
              }
            });
    entries.putAll(PROPERTIES.get());
    return entries;
  }
}
