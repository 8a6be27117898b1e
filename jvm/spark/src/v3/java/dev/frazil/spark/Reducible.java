package dev.frazil.spark;

import dev.frazil.bridge.PartitionField.Transform;

/** Spark 3 joins tables without a shuffle only if their transforms are the same. */
interface Reducible {
  Transform transform();
}
