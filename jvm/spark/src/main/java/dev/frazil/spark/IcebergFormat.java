package dev.frazil.spark;

/**
 * Internal: serves {@code USING iceberg} and {@code format("iceberg")} where the official connector
 * is absent. Spark refuses a name that two formats have, so beside that connector this one takes a
 * name that nobody uses.
 */
public final class IcebergFormat extends FrazilProvider {
  /** For Spark's service loader. */
  public IcebergFormat() {}

  @Override
  public String shortName() {
    return OfficialClasses.find("source.IcebergSource").isEmpty()
        ? SessionOptions.FORMAT
        : "frazil-iceberg";
  }
}
