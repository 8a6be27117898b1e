package dev.frazil.bridge;

import java.io.Serializable;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * One field of a partition spec.
 *
 * @param source the names that lead to the source column, outermost first
 * @param width the number of buckets or the truncation width, else 0
 */
public record PartitionField(List<String> source, Transform transform, int width)
    implements Serializable {
  /** Iceberg's partition transforms. */
  public enum Transform {
    IDENTITY,
    BUCKET,
    TRUNCATE,
    YEAR,
    MONTH,
    DAY,
    HOUR,
    VOID;

    /** Finds a transform by any of its names in SQL. */
    public static Optional<Transform> named(String name) {
      Json found = Native.request(Native::parse, Json.object("transform", name));
      return found.isNull() ? Optional.empty() : Optional.of(found.constant(Transform.class));
    }
  }

  public PartitionField {
    source = List.copyOf(source);
  }

  /** Reads a list such as {@code region, day(at), bucket(16, id)}. */
  public static List<PartitionField> parse(String text) {
    return Native.request(Native::parse, Json.object("partitioning", text))
        .list(PartitionField::fromJson);
  }

  /** The field in the syntax that {@link #parse} reads. */
  public String toSql() {
    String column =
        String.join(
            ".",
            source.stream()
                .map(
                    name ->
                        name.matches("[A-Za-z_]\\w*") ? name : "`" + name.replace("`", "``") + "`")
                .toList());
    return transform == Transform.IDENTITY
        ? column
        : "%s(%s%s)"
            .formatted(
                transform.name().toLowerCase(Locale.ROOT), width > 0 ? width + ", " : "", column);
  }

  Map<String, Object> toJson() {
    return Json.object("source", source, "transform", transform, "width", width);
  }

  static PartitionField fromJson(Json json) {
    return new PartitionField(
        json.get("source").list(Json::string),
        json.get("transform").constant(Transform.class),
        (int) json.get("width").number());
  }
}
