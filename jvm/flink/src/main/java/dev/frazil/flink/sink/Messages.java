package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.runtime.operators.coordination.CoordinationRequest;
import org.apache.flink.runtime.operators.coordination.CoordinationResponse;
import org.apache.flink.streaming.api.operators.collect.CollectCoordinationResponse;

/**
 * The requests of a {@link ReportOperator} to the {@link CommitCoordinator}, which only ever
 * answers.
 */
final class Messages {
  private Messages() {}

  /** Starts a session, which ends when its subtask fails or the coordinator is reset. */
  record Hello(int subtask, int attempt, int parallelism) implements CoordinationRequest {}

  /** Any request after the first. It is refused if its session has ended. */
  record InSession(int subtask, String session, Serializable news) implements CoordinationRequest {}

  /**
   * A request's size is limited, so a {@link CommitState.Committable} is sent in pieces. The
   * message after the last piece says what they are.
   */
  record Piece(Bytes bytes) implements Serializable {}

  /** Says that the pieces just sent are the subtask's restored state. */
  record Restored(long checkpoint) implements Serializable {}

  /**
   * Says that the pieces just sent are the subtask's part of a checkpoint that it has yet to
   * acknowledge.
   */
  record Report(long checkpoint) implements Serializable {}

  /**
   * Gives the subtask's watermark at a checkpoint, and at later ones until it gives another.
   *
   * @param millis null if it has none, and the greatest long while it is idle or has ended
   */
  record Mark(long checkpoint, Long millis) implements Serializable {}

  /** Asks for the status. {@code complete} is a checkpoint that is known to be complete, or -1. */
  record Poll(long complete) implements Serializable {}

  /**
   * The answer to every request.
   *
   * @param committed the checkpoint up to which all is committed, or -1
   * @param committerIdentity empty until the table has been loaded
   */
  record Status(String session, long committed, Bytes committerIdentity) {
    /** Flink deserializes a response without the job's classes, so this borrows one of Flink's. */
    CoordinationResponse toResponse() {
      DataOutputSerializer out =
          new DataOutputSerializer(Integer.BYTES + committerIdentity.array().length);
      try {
        BytePrimitiveArraySerializer.INSTANCE.serialize(committerIdentity.array(), out);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return new CollectCoordinationResponse(session, committed, List.of(out.getCopyOfBuffer()));
    }

    static Status of(CoordinationResponse response) throws IOException {
      CollectCoordinationResponse collected = (CollectCoordinationResponse) response;
      return new Status(
          collected.getVersion(),
          collected.getLastCheckpointedOffset(),
          new Bytes(collected.getResults(BytePrimitiveArraySerializer.INSTANCE).get(0)));
    }
  }
}
