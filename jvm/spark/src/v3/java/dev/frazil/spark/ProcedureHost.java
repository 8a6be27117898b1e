package dev.frazil.spark;

import dev.frazil.bridge.TableHandle;

/** Spark 3 has no procedures in its catalogs. They are reached through {@link Calls}. */
abstract class ProcedureHost extends PathTables {
  /** The table of this catalog that a procedure's argument names. */
  abstract TableHandle tableNamed(String name);
}
