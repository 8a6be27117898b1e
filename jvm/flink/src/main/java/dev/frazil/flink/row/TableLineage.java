package dev.frazil.flink.row;

import java.util.List;
import java.util.Map;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.streaming.api.lineage.LineageDataset;
import org.apache.flink.streaming.api.lineage.LineageDatasetFacet;
import org.apache.flink.streaming.api.lineage.SourceLineageVertex;

/**
 * What a source or a sink tells Flink's lineage listeners.
 *
 * @param table the table's name, with that of its catalog if it is known
 * @param boundedness only a source's counts
 */
public record TableLineage(String table, Boundedness boundedness) implements SourceLineageVertex {
  @Override
  public List<LineageDataset> datasets() {
    return List.of(new Dataset(table, "iceberg", Map.of()));
  }

  private record Dataset(String name, String namespace, Map<String, LineageDatasetFacet> facets)
      implements LineageDataset {}
}
