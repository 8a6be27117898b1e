package dev.frazil.flink.table;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.factories.CatalogFactory;

/** Serves {@code CREATE CATALOG ... WITH ('type'='frazil')}. The core checks the options. */
public final class FrazilCatalogFactory implements CatalogFactory {
  /** For Flink's service loader. */
  public FrazilCatalogFactory() {}

  @Override
  public Catalog createCatalog(Context context) {
    Map<String, String> options = new HashMap<>(context.getOptions());
    options.remove("type");
    return new FrazilCatalog(context.getName(), options, context.getConfiguration());
  }

  @Override
  public String factoryIdentifier() {
    return FrazilTableFactory.IDENTIFIER;
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }
}
