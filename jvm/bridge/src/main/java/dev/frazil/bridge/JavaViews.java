package dev.frazil.bridge;

import java.util.List;
import java.util.Map;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.catalog.ViewCatalog;
import org.apache.iceberg.exceptions.NoSuchViewException;
import org.apache.iceberg.view.BaseView;
import org.apache.iceberg.view.UpdateViewProperties;
import org.apache.iceberg.view.ViewBuilder;
import org.apache.iceberg.view.ViewMetadataParser;

/** The part of a {@link JavaCatalog} that runs the requests about views. */
record JavaViews(ViewCatalog catalog, Json request) {

  Object run(String op) {
    try {
      return answer(op);
    } catch (UnsupportedOperationException e) {
      // A catalog that is set up without views refuses even to look for one.
      return switch (op) {
        case "list-views" -> List.of();
        case "load-view", "drop-view" -> throw missing();
        default -> throw e;
      };
    }
  }

  private Object answer(String op) {
    switch (op) {
      case "list-views" -> {
        return catalog.listViews(namespace("namespace")).stream()
            .map(TableIdentifier::name)
            .toList();
      }
      case "load-view" -> {
        return ViewMetadataParser.toJson(
            ((BaseView) catalog.loadView(view())).operations().current());
      }
      case "create-view" -> builder().create();
      case "replace-view" -> builder().replace();
      case "alter-view" -> {
        UpdateViewProperties update = catalog.loadView(view()).updateProperties();
        request.get("updates").strings().forEach(update::set);
        request.get("removals").list(Json::string).forEach(update::remove);
        update.commit();
      }
      case "rename-view" ->
          catalog.renameView(
              view(), TableIdentifier.of(namespace("to-namespace"), request.get("to").string()));
      case "drop-view" -> {
        if (!catalog.dropView(view())) {
          throw missing();
        }
      }
      default -> throw new IllegalStateException("Unknown request " + op);
    }
    return null;
  }

  private ViewBuilder builder() {
    ViewBuilder builder =
        catalog
            .buildView(view())
            .withSchema(SchemaParser.fromJson(request.get("schema").string()))
            .withDefaultCatalog(request.get("default-catalog").string())
            .withDefaultNamespace(namespace("default-namespace"))
            .withLocation(request.get("location").string())
            .withProperties(request.get("properties").strings());
    for (Map.Entry<String, String> query : request.get("queries").strings().entrySet()) {
      builder = builder.withQuery(query.getKey(), query.getValue());
    }
    return builder;
  }

  private NoSuchViewException missing() {
    return new NoSuchViewException("View does not exist: %s", view());
  }

  private Namespace namespace(String key) {
    return JavaCatalog.namespace(request.get(key));
  }

  private TableIdentifier view() {
    return TableIdentifier.of(namespace("namespace"), request.get("name").string());
  }
}
