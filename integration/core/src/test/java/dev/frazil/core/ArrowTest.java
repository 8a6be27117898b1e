package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.ArrowBatch;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.util.Text;
import org.apache.arrow.vector.util.VectorSchemaRootAppender;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.Record;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The Arrow C data interface, both ways, against Arrow Java. Its allocator reports any leak. */
class ArrowTest {
  private static final int ROWS = 300;

  @TempDir Path folder;
  private final BufferAllocator allocator = new RootAllocator();
  private Table table;
  private List<Record> records;

  @BeforeEach
  void createTable() {
    table = Tables.create(folder, AllTypes.schema(3), 3);
    records = RandomRecords.generate(table.schema(), 9, ROWS);
  }

  @AfterEach
  void closeAllocator() {
    allocator.close();
  }

  /**
   * Fills the bridge's batch and moves it to Arrow Java, which then copies it to its own memory.
   */
  private VectorSchemaRoot exported() {
    List<Field> fields = withWideDecimals(Job.ref(table).load().columns());
    List<VectorSchemaRoot> taken = new ArrayList<>();
    try (ArrowBatch batch = new ArrowBatch(fields)) {
      for (Record record : records) {
        for (int i = 0; i < fields.size(); i++) {
          Values.append(batch.column(i), fields.get(i).type(), record.get(i));
        }
        batch.endRow(Writer.INSERT);
      }
      batch.export(
          (array, schema) ->
              taken.add(
                  Data.importVectorSchemaRoot(
                      allocator, ArrowArray.wrap(array), ArrowSchema.wrap(schema), null)));
      // The consumer's rows must outlive both the batch's next use and its end.
      Values.append(batch.column(0), fields.get(0).type(), -1L);
    }
    try (VectorSchemaRoot imported = taken.get(0)) {
      VectorSchemaRoot copy = VectorSchemaRoot.create(imported.getSchema(), allocator);
      copy.allocateNew();
      VectorSchemaRootAppender.append(copy, imported);
      return copy;
    }
  }

  /** Arrow Java has no decimals of 64 bits. */
  private static List<Field> withWideDecimals(List<Field> fields) {
    List<Field> wide = new ArrayList<>();
    for (Field field : fields) {
      Type type = field.type();
      int size = type.kind() == Type.Kind.DECIMAL ? 38 : type.size();
      Type widened = new Type(type.kind(), size, type.scale(), withWideDecimals(type.children()));
      wide.add(new Field(field.name(), widened, field.nullable()));
    }
    return wide;
  }

  /** Writes rows of a batch as a slice: the struct keeps its children, and gets an offset. */
  private void write(Job job, VectorSchemaRoot batch, int offset, int length) {
    try (ArrowArray array = ArrowArray.allocateNew(allocator);
        ArrowSchema schema = ArrowSchema.allocateNew(allocator)) {
      Data.exportVectorSchemaRoot(allocator, batch, null, array, schema);
      ArrowArray.Snapshot struct = array.snapshot();
      struct.offset = offset;
      struct.length = length;
      array.save(struct);
      try {
        job.writer.write(array.memoryAddress(), schema.memoryAddress());
      } finally {
        assertThat(array.snapshot().release).as("released").isZero();
        schema.release();
      }
    }
  }

  private static Object plain(Object value) {
    if (value instanceof Map<?, ?> struct) {
      return plain(new ArrayList<>(struct.values()));
    } else if (value instanceof List<?> list) {
      return list.stream().map(ArrowTest::plain).toList();
    }
    return value instanceof Text text ? text.toString() : Rows.normalise(value);
  }

  @Test
  void arrowJavaReadsAnExportedBatch() {
    try (VectorSchemaRoot batch = exported()) {
      assertThat(batch.getRowCount()).isEqualTo(ROWS);
      for (String name :
          List.of(
              "id",
              "c_boolean",
              "c_float",
              "c_decimal9",
              "c_decimal38",
              "c_timestamp",
              "c_string",
              "c_binary",
              "c_list")) {
        FieldVector vector = batch.getVector(name);
        for (int row = 0; row < ROWS; row++) {
          assertThat(plain(vector.getObject(row)))
              .as(name)
              .isEqualTo(Rows.normalise(records.get(row).getField(name)));
        }
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 300", "13, 100", "299, 1", "8, 0"})
  void slicesOfArrowJavasNestedBatchesAreWritten(int offset, int length) {
    try (VectorSchemaRoot batch = exported();
        Job job = new Job(table)) {
      write(job, batch, offset, length);
      job.commit();
    }
    Rows.assertSame(Rows.read(table), Rows.of(records.subList(offset, offset + length)));
  }

  @Test
  void aBatchIsReleasedWhenEarlierRowsFail() {
    try (VectorSchemaRoot batch = exported();
        Job job = new Job(table)) {
      job.insert(new Object[table.schema().columns().size()]);
      assertThatThrownBy(() -> write(job, batch, 0, 1)).hasMessageContaining("has a null");
    }
  }

  @Test
  void aBatchOfTheWrongShapeIsRefusedAndReleased() {
    try (VectorSchemaRoot batch = exported();
        Job job = new Job(table)) {
      List<FieldVector> reversed = new ArrayList<>(batch.getFieldVectors());
      Collections.swap(reversed, 0, 1);
      assertThatThrownBy(() -> write(job, new VectorSchemaRoot(reversed), 0, 1))
          .hasMessageContaining("`id`");
      assertThatThrownBy(() -> job.writer.write(0, 0))
          .isInstanceOf(FrazilException.InvalidArgument.class);
    }
  }
}
