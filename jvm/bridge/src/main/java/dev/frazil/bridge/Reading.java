package dev.frazil.bridge;

import java.io.Serializable;
import java.util.Locale;
import java.util.Optional;

/** What a read returns: rows, or the metadata table with this name. */
public record Reading(String name, boolean isMetadataTable) implements Serializable {
  /** The rows that may match. */
  public static final Reading ROWS = new Reading("rows", false);

  /** Every live row of each file that may have a match, so that the files can be replaced. */
  public static final Reading WHOLE_FILES = new Reading("whole-files", false);

  /** Finds a metadata table by its name, ignoring case. */
  public static Optional<Reading> metadataTable(String name) {
    return Optional.of(new Reading(name.toLowerCase(Locale.ROOT), true))
        .filter(it -> Native.request(Native::parse, Json.object("metadata-table", it.name)).bool());
  }

  Object toJson() {
    return isMetadataTable ? Json.object("metadata-table", name) : name;
  }
}
