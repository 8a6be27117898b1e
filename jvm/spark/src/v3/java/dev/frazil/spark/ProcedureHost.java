package dev.frazil.spark;

/** Spark 3 has no procedures in its catalogs. They are reached through {@link Calls}. */
abstract class ProcedureHost extends PathTables {}
